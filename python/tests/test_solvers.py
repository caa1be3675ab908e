"""`cluda.sparse.linalg` and `cluda.io`, beside SciPy's."""

import cluda as xp
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import scipy.sparse.linalg
from cluda.sparse import linalg

pytestmark = pytest.mark.full


def plate(wind=0.0):
    def line(wind):
        return scipy.sparse.diags([-1 - wind, 2.0, -1 + wind], [-1, 0, 1], shape=(16, 16))

    return scipy.sparse.csr_array(scipy.sparse.kronsum(line(wind), line(0.0)))


B = np.random.default_rng(0).random(256)


def assert_near(got, expected, bound=1e-7):
    assert np.linalg.norm(got.get() - expected) <= bound * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("name", "wind", "options"),
    [
        ("cg", 0.0, {"x0": np.ones(256)}),
        ("minres", 0.0, {"shift": 0.5}),
        ("bicgstab", 0.3, {"atol": 1e-12}),
        ("gmres", 0.3, {"restart": 8}),
    ],
)
def test_a_solver_takes_scipys_arguments(name, wind, options):
    x, info = getattr(linalg, name)(plate(wind), B, rtol=1e-10, **options)
    shifted = plate(wind).toarray() - options.get("shift", 0) * np.eye(256)
    assert info == 0
    assert_near(x, np.linalg.solve(shifted, B))


def test_callbacks_see_what_scipys_do():
    ours, theirs = [], []
    linalg.cg(plate(), B, callback=ours.append)
    scipy.sparse.linalg.cg(plate(), B, callback=lambda x: theirs.append(x.copy()))
    assert_near(xp.stack(ours), np.stack(theirs))
    ours, theirs = [], []
    options = {"restart": 8, "maxiter": 2, "callback_type": "pr_norm"}
    assert linalg.gmres(plate(0.3), B, callback=ours.append, **options)[1] > 0
    scipy.sparse.linalg.gmres(plate(0.3), B, callback=theirs.append, **options)
    np.testing.assert_allclose(ours, theirs)


def test_operators_and_preconditioners_may_be_functions_or_built_in():
    a, expected = xp.sparse.csr_array(plate()), np.linalg.solve(plate().toarray(), B)
    function, counts = linalg.LinearOperator(a.shape, lambda x: a @ x), []
    inverses = [None, linalg.block_jacobi(a, 5), linalg.chebyshev(a, 3), linalg.multigrid(a)]
    for inverse in inverses:
        seen = []
        assert_near(
            linalg.cg(function, B, rtol=1e-10, M=inverse, callback=seen.append)[0], expected
        )
        counts.append(len(seen))
    assert counts == sorted(counts, reverse=True) and counts[-1] < 12
    assert_near(inverses[-1] @ (1j * B), 1j * (inverses[-1] @ B).get(), 1e-14)


def test_least_squares_and_eigenvalues_agree_with_dense_ones():
    tall = plate(0.3)[:, :200]
    x, istop, _, normr, *_ = linalg.lsmr(tall, B, atol=1e-10, btol=1e-10)
    expected, squares, *_ = np.linalg.lstsq(tall.toarray(), B)
    assert_near(x, expected)
    assert (istop, normr) == (2, pytest.approx(squares[0] ** 0.5))
    assert linalg.lsmr(tall, B, maxiter=3)[1:3] == (7, 3)

    guess = np.random.default_rng(1).random((256, 3))
    values, vectors = linalg.lobpcg(plate(), guess, tol=1e-7)
    assert_near(values, np.linalg.eigvalsh(plate().toarray())[:-4:-1], 1e-12)
    assert_near(vectors * values, plate() @ vectors.get())


def test_a_failure_says_what_to_do():
    with pytest.warns(linalg.ConvergenceWarning, match="not symmetric.*`gmres`") as caught:
        assert linalg.cg(plate(0.9), B)[1] != 0
    assert caught[0].filename == __file__

    def failing(x):
        raise KeyError("its own")

    with pytest.raises(KeyError, match="its own"):
        linalg.cg(linalg.LinearOperator((256, 256), failing), B)
    with pytest.raises(ValueError, match="use `lsmr`"):
        linalg.gmres(plate()[:, :200], B)
    with pytest.raises(ValueError, match="needs 256 elements"):
        linalg.cg(plate(), B[:5])
    with pytest.raises(NotImplementedError, match="rmatvec"):
        linalg.lsmr(linalg.LinearOperator((256, 256), lambda x: x), B)
    with pytest.raises(TypeError, match="not an operator on a device"):
        linalg.cg(scipy.sparse.linalg.aslinearoperator(plate()), B)


def test_sparse_arithmetic_and_files_agree_with_scipys(tmp_path):
    left, right = plate(0.3), plate()
    a, b = xp.sparse.csr_array(left), xp.sparse.csr_array(right)
    xp.io.mmwrite(tmp_path / "a.mtx", 2 * a @ b - b / 4)
    expected = (2 * left @ right - right / 4).toarray()
    np.testing.assert_allclose(scipy.io.mmread(tmp_path / "a.mtx").toarray(), expected)
    assert_near(xp.io.mmread(tmp_path / "a.mtx").toarray(), expected, 1e-15)
    with pytest.raises(OSError, match="absent"):
        xp.io.mmread(tmp_path / "absent.mtx")
