"""Runs the same lines with NumPy and with cluda, and compares their results or their errors."""

import itertools
import operator
import warnings

import cluda as xp
import numpy as np
import pytest
import scipy.linalg
import scipy.ndimage
import scipy.signal
import scipy.special
from comparing import assert_same

random = np.random.default_rng(7)
ARRAYS = {
    "v": random.normal(size=11),
    "w": random.random(11) + 0.5,
    "m": random.normal(size=(5, 7)),
    "t": random.normal(size=(3, 4, 5)).astype("float32"),
    "z": random.normal(size=(4, 6)) + 1j * random.normal(size=(4, 6)),
    "s": random.normal(size=(4, 4)) + 5 * np.eye(4),
    "i": random.integers(0, 5, 11),
    "j": np.array([[2, -1], [0, 2]], "int32"),
    "k": random.integers(-100, 100, (5, 7)).astype("int8"),
    "b": random.random((5, 7)) < 0.5,
    "n": np.array([[1, np.nan, 3], [np.nan, 5, -np.inf]]),
}

# Each line's last statement is compared. A line that starts with `*` is among the quick tests.
LINES = """
* xp.arange(3, 20, 4), xp.arange(5, 0, -2, dtype="uint8"), xp.arange(0.5, 2, 0.25), xp.arange(3, 1)
xp.linspace(0, 1, 7), xp.linspace(2, 3, 4, endpoint=False), xp.linspace(1, 2, 1), xp.logspace(0, 2, 3)
xp.eye(3, 4, 1), xp.tri(3, 4, -1), xp.triu(t, 1), xp.diag(v[:3], -1), xp.diag(m, 2), xp.identity(2)
xp.mgrid[0:3, 1:2:3j], xp.ogrid[:2, :3], xp.meshgrid(v, w[:3]), xp.indices((2, 3))
xp.full((2, 3), v[0]), xp.full(3, True), xp.zeros_like(k, shape=2), xp.array(3, ndmin=2)
* xp.asarray([v[0], 2.0]), xp.asarray([[v[:2], w[:2]]]), xp.asarray([]), xp.asarray(2**63)
xp.asarray(np.arange(6, dtype=">i4").reshape(2, 3).T) + 0, xp.asfortranarray(m).strides
* k + 1, k + 1.5, k / 2, k // 3, k % -3, k * t[0, 0, 0], b + b, b * 2, -k, k << 2, 2**i, t * 1j
t**0.5, t**2, t**-1, k**2, abs(z), z / 2, z * m[:4, :6], 2 / z, divmod(m, 0.3)
k < 300, k == -1000, i.astype("uint64") > -i, b == 1, k >= 2**200, v < [0] * 11
xp.sqrt(b), xp.exp(i), xp.floor(k), xp.rint(k), xp.sign(z), xp.signbit(n), xp.fabs(k)
xp.round(m, 2), xp.round(k, -1), xp.round(z), xp.clip(k, -500, 3), xp.clip(m, None, v[:7]), m.clip(0)
xp.fmax(n, 2), xp.nan_to_num(n), xp.isclose(n, 1), xp.heaviside(i - 2, 0.5), xp.sinc(i), xp.angle(z)
xp.nextafter(v, 0), xp.ldexp(v, i), xp.logical_xor(b, k), xp.bitwise_count(k), xp.reciprocal(w)
xp.arcsin(z), xp.arccos(z), xp.arctan(z), xp.arcsinh(z), xp.arccosh(z), xp.arctanh(z)
xp.log1p(z / 9), xp.expm1(z / 9), xp.log1p(z), xp.expm1(z), xp.log2(z), xp.log10(z)
xp.arcsin(z * 1e20), xp.arccosh(z * 1e200), xp.arctanh(z * 1e20), xp.arcsin(z.astype("complex64"))
xp.arcsin(v * 3 + 0j), xp.arccosh(v * 3 + 0j), xp.arctanh(v * 3 + 0j), xp.arctan(v * 3j + 0)
* xp.add(v, 1, out=w); xp.multiply(m, 2, m, where=b); w, m
xp.add(k, k, dtype="float32"), xp.where(b, k, 0.5), xp.where(b, 1, 2), xp.where(b), xp.maximum(1, 2.5)
xp.add.reduce(m), xp.maximum.accumulate(m, 1), xp.subtract.outer(v, j), xp.logical_or.reduce(b, 1)
* xp.add.at(v, i, w); xp.maximum.at(m, (j, j), 0.5); xp.subtract.at(k, (slice(None), j), 1); v, m, k
* m[1], m[-1, 2], m[::-2, None, 1:], t[..., 1], m[3:1], m[np.int8(2)], t[1, ..., None], v[i[0] : i[1] + 5]
* m[j], m[:, j], m[j, j], t[j, :, j], t[:, j, j], t[1, :, j], t[j, 1], m[[0, 2], [1, 1]], m[i[0]], m[[]]
m[b], m[b[:, 0]], m[:, b[0]], t[:, b[:4, :5]], t[j[0], ..., 1], m[True], v[v > 9], m[xp.ix_([0, 2], [1])]
* v[i] = w; m[b] = 0; t[j, :, j] = t[0, :, 0]; v, m, t
v[i] += 1; m[b] *= 2; k[b[:, 0]] = k[0]; t[:, j] = 7; m[j, j] = v[:2]; v, m, k, t
* v[1:] = v[:-1]; m[...] = m[::-1]; s += s.T; v[0], v[1] = v[1], v[0]; v, m, s
z.real = 1; z.imag[0] *= 2; k[:] = m * 9; b[0] = v[:7]; m[0] = w[None, None, :7]; xp.fill_diagonal(s, 0); z, k, b, m, s
y = z * 2; y.imag, y.view("float64")[:, 1::3], (t + 1).view("int32"), (k + 1)[:, :4].view("uint8")
m.reshape(7, -1), m.T.reshape(-1), t.reshape(4, 15, order="F"), m.T.ravel(), t.flatten("F"), t.transpose(2, 0, 1)
xp.moveaxis(t, (0, 1), (-1, 0)), xp.expand_dims(m, (0, -1)), xp.squeeze(m[:1]), xp.flip(t, (0, 2)), t.mT
xp.atleast_2d(v), xp.atleast_3d(m), xp.broadcast_arrays(m, v[:7]), t.diagonal(1, 2, 0), xp.array_split(v, 3), xp.split(m, [1, 3], 1)
xp.lib.stride_tricks.sliding_window_view(t, (2, 3), (2, 0))
* xp.concatenate([m, k]), xp.stack([v, i], 1), xp.hstack([v, 1, [2]]), xp.vstack([v, w]), xp.append(m, 1)
xp.column_stack([v, w]), xp.dstack([m, m]), xp.tile(j, (2, 1, 3)), xp.repeat(m, 2, 1), xp.repeat(v, i)
xp.roll(m, 3), xp.roll(t, (1, -7), (0, 2)), xp.diff(m, 2, 0), xp.diff(b), xp.diff(v, prepend=0)
[xp.pad(m, ((1, 6), (2, 0)), mode) for mode in ("constant", "edge", "wrap", "reflect", "symmetric")]
xp.pad(k, 1, constant_values=((1, 2), (3, 4))), xp.take(m, j, 1), xp.take(v, [20, -1], mode="wrap"), xp.compress(b[0], m, 1)
xp.put_along_axis(m, m.argsort(1)[:, :2], 0, 1); m, xp.take_along_axis(t, t.argmax(1, keepdims=True), 1)
xp.argwhere(b), xp.unravel_index(i, (2, 3)), xp.triu_indices(3, 1), xp.flatnonzero(k)
* m.sum(), k.sum(0), b.sum(), t.mean((0, 2)), m.max(1, keepdims=True), k.argmin(), m.std(0, ddof=1), m[:0].sum(0)
k.prod(1), xp.ptp(m), b.all(0), xp.count_nonzero(k, 1), z.var(), k.mean(), m.var(ddof=0.5), m.sum(())
m.sum(where=b), m.mean(1, where=b | True), m.max(initial=9), m[:0].min(0, initial=1), m.sum(0, out=v[:7]), v
xp.nansum(n), xp.nanmean(n, 0), xp.nanmax(n, 1), xp.nanargmin(n, 1), xp.nanstd(n[0]), xp.nanprod(n, 0)
m.cumsum(), k.cumsum(1), m.cumprod(0), xp.cumulative_sum(b, axis=1, include_initial=True)
* xp.sort(m), xp.argsort(k, 0, stable=True), xp.searchsorted(xp.sort(v), m), xp.unique(i, True, True, True)
xp.sort(z, None), xp.lexsort((v, i)), xp.unique(n), xp.unique(k // 90, axis=1, return_counts=True), xp.unique(v[:0])
xp.isin(k, [1, 2, 31]), xp.union1d(i, j), xp.intersect1d(i, j), xp.setdiff1d(i, j), xp.digitize(v, [1, 0, -1])
* m @ m.T, v @ w, t @ m, k @ k.T, b @ b.T, xp.dot(t, t.mT), xp.outer(v, j), xp.einsum("ij,kj->ik", m, m)
xp.tensordot(t, m, 1), xp.inner(m, m), xp.vdot(z, z), xp.kron(j, m), xp.cross(m[:, :3], v[:3]), t.trace(1), xp.einsum(s, [0, 0], [0])
xp.median(m, 1), xp.nanmedian(n), xp.percentile(t.astype(float), [10, 50], (0, 2), keepdims=True), xp.quantile(k, 0.3)
xp.average(m, 1, w[:7]), xp.cov(m), xp.cov(v, w), xp.corrcoef(m.T), xp.interp(m, xp.sort(v), w, left=-1)
* xp.bincount(i), xp.bincount(i, w, 9), xp.histogram(v, 4), xp.histogram(v, [-1, 0, 2], weights=w)
xp.histogram(k, 5, (-50, 50), density=True), xp.histogram2d(v, w, (2, 3))
[f(v, w[:size], mode) for f in (xp.convolve, xp.correlate) for mode in ("full", "same", "valid") for size in (4, 11)]
xp.convolve(v[:4], w, "same"), xp.correlate(v[:4], w, "same"), xp.correlate(z[0, :2], z[1], "full"), xp.convolve(i, i)
xp.gradient(m, 2.0), xp.trapezoid(m, dx=0.5), xp.polyval([1, 2, 3], v)
* xp.fft.rfft(t), xp.fft.ifft2(z, norm="ortho")
xp.fft.fft(i, 16), xp.fft.irfftn(z), xp.fft.irfft(z, 7, 0), xp.fft.hfft(z), xp.fft.ihfft(v), xp.fft.fftshift(m), xp.fft.fftfreq(5, 0.1)
* xp.linalg.solve(s, v[:4]), xp.linalg.norm(m), xp.linalg.cholesky(s @ s.T, upper=True)
xp.linalg.inv(s), xp.linalg.det(j), xp.linalg.slogdet(s), xp.linalg.eigvalsh(s, "U"), xp.linalg.svdvals(z), xp.linalg.pinv(m)
xp.linalg.lstsq(m.T, v[:7])[:2], xp.linalg.matrix_rank(m), xp.linalg.matrix_power(j, 3), xp.linalg.cond(s)
[xp.linalg.norm(m, order) for order in ("nuc", 1, -1, 2, np.inf)], [xp.linalg.norm(m, order, 1) for order in (0, 1, 3, -np.inf)]
u, d, vh = xp.linalg.svd(z); q, r = xp.linalg.qr(m.T, "complete"); u * d @ vh[:4], vh @ vh.conj().T, q @ r, q.T @ q
* float(v[0]), int(k[0, 0]), complex(z[0, 0]), bool(b[0, 0]), m.item(3), k.tolist(), f"{v[0]:.2f}", 3 in i, list(v[:2])
* str(k), repr(t), repr(xp.arange(6000).reshape(3, -1)), len(m), m.nbytes, m.T.strides
"""

ERRORS = """
m + v
b - b
m & 1
k + 300
i ** -1
k += 0.5
v += m
m[5]
m[0, 0, 0]
m[1.5]
m[i + 9]
m[v]
m[b[0]]
m[i, j[0]]
v[i - 20] = 0
v[:] = w[:2]
k[0] = 1000
k[0] = float("nan")
v[0] = 1j
xp.broadcast_to(v, (2, 11))[0] = 1
m.reshape(4, -1)
m.T.reshape(-1, copy=False)
m.sum(2)
m.sum((0, 0))
m[:0].max()
xp.nanargmax(n[:1, 1:2])
m @ m
xp.zeros(-1)
xp.zeros(2**50)[0] = 1
xp.concatenate([m, v])
xp.stack([])
xp.bincount(i - 3)
xp.linalg.inv(xp.ones((2, 2)))
xp.linalg.cholesky(-s)
xp.linalg.solve(m, v)
xp.add(v, 0.5, out=i)
bool(v)
float(v)
range(v[0])
len(v[0, ...])
iter(v[0, ...])
"""


def outcome(line, library):
    names = {name: library.array(values) for name, values in ARRAYS.items()} | {"xp": library, "np": np}
    statements, _, last = line.rpartition("; ")
    with warnings.catch_warnings(action="ignore"):
        exec(statements, names)
        return eval(last, names)


def case(line):
    marks = [] if line.startswith("*") else [pytest.mark.full]
    return pytest.param(line.removeprefix("* "), marks=marks)


@pytest.mark.parametrize("line", [case(line) for line in LINES.strip().splitlines()])
def test_a_line_gives_numpys_result(line):
    assert_same(outcome(line, xp), outcome(line, np))


@pytest.mark.parametrize("line", ERRORS.strip().splitlines())
def test_a_bad_line_raises_numpys_exception(line):
    with pytest.raises(Exception) as expected:
        outcome(line + "; 0", np)
    public = next(kind for kind in expected.type.__mro__ if not kind.__qualname__.startswith("_") and "._" not in kind.__module__ and "UFunc" not in kind.__name__)
    with pytest.raises(public):
        outcome(line + "; 0", xp)


def test_types_promote_as_numpys_do():
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
    pairs = [(xp.ones(1, name), np.ones(1, name)) for name in names.split()]
    numbers = [(number, number) for number in (True, 3, 3.0, 3j, np.float32(3), np.uint8(3), np.array(3))]
    operators = [operator.add, operator.truediv, operator.floordiv, operator.pow, operator.or_, operator.eq, np.arctan2]
    for (a, host_a), (b, host_b), apply in itertools.product(pairs, pairs + numbers, operators):
        try:
            expected = apply(host_b, host_a).dtype
        except TypeError:
            with pytest.raises(TypeError):
                apply(b, a)
        else:
            assert apply(b, a).dtype == expected, (b, a.dtype, apply)


@pytest.mark.full
@pytest.mark.parametrize("mode", ["reflect", "mirror", "nearest", "wrap", "constant"])
def test_filters_agree_with_scipys(mode):
    image, taps = ARRAYS["m"], ARRAYS["s"][:2, :3]
    calls = [
        ("correlate1d", taps[0], 0),
        ("convolve1d", taps[:, 0]),
        ("correlate", taps),
        ("convolve", taps),
        ("gaussian_filter", 0.7),
        ("sobel", 0),
        ("uniform_filter", (2, 3)),
        ("maximum_filter", 2),
        ("median_filter", 3),
    ]
    for name, *arguments in calls:
        expected = getattr(scipy.ndimage, name)(image, *arguments, mode=mode)
        assert_same(getattr(xp.ndimage, name)(xp.asarray(image), *arguments, mode=mode), expected, name)


@pytest.mark.full
def test_other_functions_agree_with_scipys():
    share, m, s = ARRAYS["w"] - 0.5, ARRAYS["m"], ARRAYS["s"]
    for name in xp.special.__all__:
        arguments = [share] * (2 if name == "xlogy" else 1)
        assert_same(getattr(xp.special, name)(*arguments), getattr(scipy.special, name)(*arguments), name)
    for mode in ("full", "same", "valid"):
        assert_same(xp.signal.convolve(m, s, mode), scipy.signal.convolve(m, s, mode))
    assert_same(xp.linalg.solve_triangular(s, m[:4], lower=True), scipy.linalg.solve_triangular(s, m[:4], lower=True))
    banded = np.triu(np.tril(s, 1), -1)
    solution = xp.linalg.solve_tridiagonal(*(np.diag(s, k) for k in (-1, 0, 1)), m[0, :4])
    assert_same(solution, np.linalg.solve(banded, m[0, :4]))


def test_numpys_own_functions_run_on_the_device_or_raise():
    host = ARRAYS["m"]
    x = xp.asarray(host)
    assert_same(np.sum(np.exp(x) + host, axis=0), np.sum(np.exp(host) + host, axis=0))
    assert_same(np.linalg.norm(np.concatenate([x, x])), np.linalg.norm(np.concatenate([host, host])))
    assert_same(scipy.special.erf(x), scipy.special.erf(host))
    with pytest.raises(TypeError, match=r"`numpy\.unwrap` has no form on a device"):
        np.unwrap(x)
    with pytest.raises(TypeError, match="`out` must be an array on the device"):
        host += x
    with pytest.raises(NotImplementedError, match="eigh"):
        xp.linalg.eig(x)
    with pytest.raises(TypeError, match="masked"):
        xp.asarray(np.ma.masked_less(host, 0))


def test_files_keep_their_values(tmp_path):
    host = ARRAYS["z"]
    xp.save(tmp_path / "one.npy", xp.asarray(host).T)
    xp.savez(tmp_path / "two.npz", xp.arange(3), z=host)
    assert_same(xp.load(tmp_path / "one.npy"), host.T)
    assert_same(list(xp.load(tmp_path / "two.npz").values()), [host, np.arange(3)])


def test_bfloat16_is_ml_dtypes():
    x = xp.asarray([1.0, 257.0]).astype(xp.bfloat16)
    assert ((x * 2).dtype, (x + xp.ones(2, "float16")).dtype) == (xp.bfloat16, xp.float32)
    assert x.get().astype(float).tolist() == [1, 256] and float(x.mean()) == 128
