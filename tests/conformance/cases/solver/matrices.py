import numpy as np
from scipy import io, sparse
from scipy.sparse import linalg

rng = np.random.default_rng(3)


def keep(**arrays):
    for name, array in arrays.items():
        if sparse.issparse(array):
            io.mmwrite(f"{name}.mtx", array)
        else:
            np.save(name, array)


def line(side, wind=0.0):
    return sparse.diags([-1 - wind, 2.0, -1 + wind], [-1, 0, 1], shape=(side, side))


def plate(side, wind=0.0):
    """Diffusion on a square grid, with any advection along one axis."""
    return sparse.kronsum(line(side, wind), line(side)).tocsr()


def twisted(a):
    """A complex matrix with uneven rows, which is Hermitian or definite if `a` is."""
    size = a.shape[0]
    scales = sparse.diags(rng.uniform(1, 2, size) * np.exp(2j * np.pi * rng.random(size)))
    return (scales @ a @ scales.conj()).tocsr()


def steps(solve, a, b, inverse):
    """The steps after which one of SciPy's solvers has a true residual of 1e-9."""
    residuals = []
    if solve is linalg.gmres:
        right = a if inverse is None else a @ inverse
        solve(right, b, rtol=1e-9, restart=12, callback=residuals.append, callback_type="pr_norm")
        return len(residuals)
    if solve is linalg.minres:
        # SciPy's takes only real numbers.
        a, inverse = (own if own is None else as_real(own) for own in (a, inverse))
        b = np.concatenate([b.real, b.imag])

    def note(x):
        residuals.append(np.linalg.norm(b - a @ x) / np.linalg.norm(b))

    solve(a, b, rtol=1e-13, M=inverse, callback=note)
    return 1 + next(step for step, residual in enumerate(residuals) if residual <= 1e-9)


def as_real(a):
    return sparse.bmat([[a.real, -a.imag], [a.imag, a.real]]).tocsr()
