"""Makes LAPACK's kinds of test matrix, and checks results by its ratios and beside NumPy's and
SciPy's.

A ratio is an error, in units of the rounding error that a stable algorithm may make. Each file
holds a batch, with one matrix of each kind.
"""

import numpy as np
import scipy.linalg

LIMIT = 30
SPECTRAL_LIMIT = 50


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def norm(a):
    return np.abs(a).sum(-2).max(-1, initial=0)


class Suite:
    def __init__(self, dtype, m, n):
        self.dtype, self.m, self.n, self.k = np.dtype(dtype), m, n, min(m, n)
        self.eps = float(np.finfo(dtype).epsneg)
        self.small = float(np.finfo(dtype).tiny) / self.eps
        self.rng = np.random.default_rng([m, n])
        self.names = {}

    def normal(self, *shape):
        real, imaginary = self.rng.standard_normal((2, *shape))
        return real + 1j * imaginary if self.dtype.kind == "c" else real

    def unitary(self, rows):
        return np.linalg.qr(self.normal(rows, self.k))[0]

    def spectra(self):
        """Values from 1 down, for conditions of 2, the root of 0.1 / eps, and 0.1 / eps."""
        k, least = self.k, 10 * self.eps
        return {
            "even": np.linspace(1, 0.5, k),
            "geometric": np.geomspace(1, least**0.5, k),
            "steep": np.geomspace(1, least, k),
            "one large": np.where(np.arange(k) == 0, 1, least),
            "one small": np.where(np.arange(k) == max(k - 1, 1), least, 1),
        }

    def scaled(self, a):
        return {"tiny": a * self.small, "huge": a * (0.25 / self.small)}

    def regular(self):
        """Matrices of full rank."""
        kinds = {
            name: self.unitary(self.m) * values @ adjoint(self.unitary(self.n))
            for name, values in self.spectra().items()
        }
        eye = np.eye(self.m, self.n)
        triangle = np.triu(self.normal(self.m, self.n)) / max(self.n, 1) + 2 * eye
        kinds |= {"identity": eye, "diagonal": eye * np.linspace(1, 2, self.n)}
        kinds |= {"upper": triangle, "reversed": eye[::-1], "normal": self.normal(self.m, self.n)}
        return kinds | self.scaled(kinds["even"])

    def general(self):
        kinds, columns = self.regular(), np.arange(self.n)
        even = kinds["even"]
        return kinds | {
            "zero": 0 * even,
            "first column zero": even * (columns > 0),
            "last column zero": even * (columns < self.n - 1),
            "half zero": even * (columns < self.n // 2),
            "rows zero": even * (np.arange(self.m) % 3 == 0)[:, None],
            "ones": 0 * even + 1,
            "graded": even * np.geomspace(1, self.small**0.5, self.n),
        }

    def definite(self):
        kinds = {}
        for name, values in self.spectra().items():
            # Rounding the elements must not make it indefinite.
            q = self.unitary(self.n)
            kinds[name] = q * np.maximum(values, 4 * self.eps * self.n**0.5) @ adjoint(q)
        kinds |= {"identity": np.eye(self.n), "diagonal": np.diag(np.linspace(1, 2, self.n))}
        return kinds | self.scaled(kinds["even"])

    def hermitian(self):
        kinds, n, rows = self.definite(), self.n, np.arange(self.n)
        links, noise, q = np.eye(n, k=1) + np.eye(n, k=-1), self.normal(n, n), self.unitary(n)
        grades = np.geomspace(1, self.eps**2, n)
        return kinds | {
            "zero": 0 * links,
            "ones": 0 * links + 1,
            "normal": noise + adjoint(noise),
            "two clusters": q * np.where(rows % 2, 1, -1) @ adjoint(q),
            "second differences": 2 * np.eye(n) - links,
            "Wilkinson's": np.diag(abs(rows % 21 - 10.0)) + links,
            "graded down": (noise + adjoint(noise)) * np.outer(grades, grades),
            "graded up": (noise + adjoint(noise)) * np.outer(grades, grades)[::-1, ::-1],
        }

    def path(self, name):
        return f"{name}_{self.m}x{self.n}.npy"

    def families(self):
        square = ["regular", "definite", "hermitian"] if self.m == self.n else []
        return {family: getattr(self, family)() for family in ["general", *square]}

    def save(self):
        for family, kinds in self.families().items():
            np.save(self.path(family), np.array(list(kinds.values()), self.dtype))
        np.save(self.path("sides"), self.normal(self.m, 3).astype(self.dtype))

    def load(self, name):
        values = np.load(self.path(name))
        return values.astype(np.result_type(values, np.float64))

    def matrices(self, family):
        """A family, each scaled exactly to about 1 so that these checks do not overflow, and the
        scales.
        """
        self.kinds, a = list(self.names[family]), self.load(family)
        scale = 4.0 ** (np.frexp(np.abs(a).max((1, 2), initial=0))[1] // 2)[:, None, None]
        return a / scale, scale

    def expect(self, what, errors, units, limit=LIMIT, kinds=None):
        ratios = errors / np.maximum(units * self.eps, 1e-300)
        for kind, ratio in zip(self.kinds, ratios, strict=True):
            if kind in (kinds or self.kinds) and not ratio <= limit:
                print(f"{what} of {self.m}x{self.n} {self.dtype}, {kind}: the ratio is {ratio:.3g}")

    def expect_same(self, what, got, expected, kinds=("even", "tiny", "huge"), condition=2):
        assert got.shape == expected.shape, (what, got.shape, expected.shape)
        units = max(self.m, self.n) * condition * norm(expected)
        self.expect(f"NumPy's {what}", norm(got - expected), units, SPECTRAL_LIMIT, kinds)

    def expect_orthonormal(self, what, q, limit):
        error = norm(adjoint(q) @ q - np.eye(q.shape[-1]))
        self.expect(f"{what}'s orthogonality", error, q.shape[-2], limit)

    def expect_solves(self, what, a, scale):
        x, b = self.load(what) * scale, self.load("sides")
        self.expect(what, norm(b - a @ x), norm(a) * norm(x))

    def expect_standard_phases(self, what, vectors):
        """Each column has a real, positive element that is about its largest."""
        leads = np.where(abs(vectors.imag) < 10 * self.eps, vectors.real, 0).max(-2, initial=0)
        shortfall = 0.998 * abs(vectors).max(-2, initial=0) - leads
        self.expect(f"{what}'s phases", shortfall.max(-1, initial=0), 1, limit=0)

    def check_cholesky(self):
        a, scale = self.matrices("definite")
        lower = self.load("cholesky") / scale**0.5
        self.expect("cholesky", norm(lower @ adjoint(lower) - a), self.n * norm(a))
        self.expect("cholesky's triangle", norm(np.triu(lower, 1)), 1, limit=0)
        self.expect_same("cholesky", lower, np.linalg.cholesky(a))
        self.expect_solves("cholesky_solve", a, scale)

    def check_lu(self):
        a, scale = self.matrices("regular")
        lower, upper, order = self.load("l"), self.load("u") / scale, np.load(self.path("order"))
        permuted = np.take_along_axis(a, order[..., None].astype(int), -2)
        self.expect("lu", norm(lower @ upper - permuted), self.n * norm(a))
        self.expect("lu's multipliers", abs(lower).max((1, 2), initial=0), 1 / self.eps, 1.415)
        if self.dtype.char in "dD" and self.n > 0:
            self.expect_same("lu", upper, scipy.linalg.lu(a)[2], ["normal"], self.n)
        self.expect_solves("solve", a, scale)
        self.expect_solves("lu_solve", a, scale)
        self.expect_solves("upper_solve", np.triu(upper), scale)

    def check_inv(self):
        a, scale = self.matrices("regular")
        inverse = self.load("inv") * scale
        self.expect("inv", norm(a @ inverse - np.eye(self.n)), self.n * norm(a) * norm(inverse))
        self.expect_same("inv", inverse, np.linalg.inv(a))
        sign, logarithm = np.linalg.slogdet(self.load("regular"))
        got = self.load("sign") * np.exp(self.load("logarithm") - logarithm)
        units = self.n + abs(logarithm)
        self.expect("slogdet", abs(got - sign), units, kinds=["even", "tiny", "huge", "reversed"])

    def check_qr(self):
        a, scale = self.matrices("general")
        q, r = self.load("q"), self.load("r") / scale
        self.expect("qr", norm(r - adjoint(q) @ a), self.m * norm(a))
        self.expect("qr's product", norm(q @ r - a), self.m * norm(a))
        self.expect("qr's triangle", norm(np.tril(r, -1)), 1, limit=0)
        self.expect_orthonormal("qr", q, LIMIT)
        expected = np.linalg.qr(a, "r")
        expected *= np.sign(np.diagonal(expected, 0, 1, 2).real)[..., None]
        self.expect_same("qr", r, expected, condition=2 if self.m >= self.n else 100)

    def check_eigh(self):
        a, scale = self.matrices("hermitian")
        values, vectors = self.load("eigenvalues")[:, None] / scale, self.load("eigenvectors")
        error = norm(vectors * values @ adjoint(vectors) - a)
        self.expect("eigh", error, self.n * norm(a), SPECTRAL_LIMIT)
        self.expect_orthonormal("eigh", vectors, SPECTRAL_LIMIT)
        self.expect_standard_phases("eigh", vectors)
        expected = np.linalg.eigvalsh(a)[:, None]
        self.expect_same("eigh", values, expected, self.kinds, 1)
        self.expect_same(
            "eigvalsh", self.load("eigvalsh")[:, None] / scale, expected, self.kinds, 1
        )
        self.expect("eigh's order", -np.diff(values).min((1, 2), initial=0), 1, limit=0)

    def check_svd(self):
        a, scale = self.matrices("general")
        u, values, vh = (
            self.load("left"),
            self.load("singular")[:, None] / scale,
            self.load("right"),
        )
        self.expect("svd", norm(u * values @ vh - a), max(self.m, self.n) * norm(a), SPECTRAL_LIMIT)
        self.expect_orthonormal("u", u, SPECTRAL_LIMIT)
        self.expect_orthonormal("v", adjoint(vh), SPECTRAL_LIMIT)
        self.expect_standard_phases("svd", adjoint(vh) if self.m >= self.n else u)
        expected = np.linalg.svd(a, compute_uv=False)[:, None]
        self.expect_same("svd", values, expected, self.kinds, 1)
        self.expect_same("svdvals", self.load("svdvals")[:, None] / scale, expected, self.kinds, 1)
        self.expect("svd's order", np.diff(values, append=0).max((1, 2), initial=0), 1, limit=0)

    def check(self, algorithms):
        self.names = self.families()
        for algorithm in algorithms:
            getattr(self, f"check_{algorithm}")()
