"""Libraries that take cluda's arrays for NumPy's."""

import copy
import pickle
import shutil

import cluda as xp
import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from comparing import assert_same

random = np.random.default_rng(5)
FEATURES = random.normal(size=(200, 5)) * [1, 2, 3, 4, 5] + 8 * (np.arange(200) % 2)[:, None]
TARGETS = FEATURES @ [1, -2, 0, 1, 3] + random.normal(size=200)


def test_pickles_and_copies_are_independent():
    x = xp.arange(6).reshape(2, 3).T
    copies = [pickle.loads(pickle.dumps(x)), copy.copy(x), copy.deepcopy(x)]
    x += 1
    assert_same(copies, [np.arange(6).reshape(2, 3).T] * 3)
    assert pickle.loads(pickle.dumps((xp.add, x.device))) == (xp.add, x.device)


@pytest.mark.full
def test_sparse_matrices_come_from_scipys_and_go_back():
    host = scipy.sparse.random_array((7, 5), density=0.4, format="coo", rng=1)
    dense = host.toarray()
    for source in (host, dense, (host.data, host.coords)):
        matrix = xp.sparse.csr_array(source, host.shape)
        assert (matrix.get() != host).nnz == 0
    assert_same(matrix @ xp.asarray(FEATURES.T), dense @ FEATURES.T)
    assert_same(np.arange(7) @ matrix, np.arange(7) @ dense)
    assert_same(pickle.loads(pickle.dumps(matrix.T)).toarray(), dense.T)
    assert_same(matrix.diagonal(), dense.diagonal())


@pytest.mark.full
def test_scipy_computes_on_the_device():
    assert_same(scipy.stats.zscore(xp.asarray(FEATURES)), scipy.stats.zscore(FEATURES))
    assert_same(
        scipy.special.logsumexp(xp.asarray(FEATURES), 1), scipy.special.logsumexp(FEATURES, 1)
    )
    assert_same(scipy.special.ndtr(xp.asarray(FEATURES)), scipy.special.ndtr(FEATURES))


@pytest.mark.full
@pytest.mark.parametrize(
    ("module", "name", "options", "targets", "method"),
    [
        ("decomposition", "PCA", {"n_components": 3, "svd_solver": "full"}, None, "transform"),
        ("decomposition", "PCA", {"n_components": 3}, None, "transform"),
        ("linear_model", "Ridge", {"solver": "svd"}, TARGETS, "predict"),
        ("linear_model", "LogisticRegression", {}, (TARGETS > 12).astype(int), "predict_proba"),
        (
            "mixture",
            "GaussianMixture",
            {"n_components": 2, "init_params": "random", "random_state": 0},
            None,
            "score_samples",
        ),
    ],
)
def test_scikit_learn_gives_numpys_results(module, name, options, targets, method):
    sklearn = pytest.importorskip("sklearn")
    make = getattr(pytest.importorskip(f"sklearn.{module}"), name)
    expected = getattr(make(**options).fit(FEATURES, targets), method)(FEATURES)
    with sklearn.config_context(array_api_dispatch=True):
        features = xp.asarray(FEATURES)
        model = make(**options).fit(features, None if targets is None else xp.asarray(targets))
        got = getattr(model, method)(features)
    assert isinstance(got, xp.ndarray)
    np.testing.assert_allclose(got.get(), expected, rtol=1e-6, atol=1e-8)


@pytest.mark.full
def test_dask_reduces_chunks_across_processes(run_script):
    pytest.importorskip("dask")
    run_script("""
        import dask, dask.array, numpy as np, cluda as xp
        if __name__ == "__main__":
            host = np.random.default_rng(0).normal(size=(60, 40))
            x = dask.array.from_array(xp.asarray(host), chunks=(30, 20), asarray=False)
            reduced = lambda x: [(x * x).sum(), x.mean(0), x.max(1), x.std()]
            results = dask.compute(*reduced(x), scheduler="processes", num_workers=2)
            for got, expected in zip(results, reduced(host)):
                assert isinstance(got, xp.ndarray), type(got)
                np.testing.assert_allclose(got.get(), expected)
    """)


@pytest.mark.full
def test_mpi4py_sends_and_receives(run_script):
    pytest.importorskip("mpi4py")
    if not shutil.which("mpirun"):
        pytest.skip("there is no mpirun")
    code = """
        import cluda as xp
        from mpi4py import MPI
        world, x = MPI.COMM_WORLD, xp.zeros(1000)
        before = x + 1
        # A GPU's memory would need an MPI that knows CUDA.
        if world.rank == 0:
            values = xp.arange(1000.0) * 2
            world.Send(values if x.device.is_cpu else values.get(), dest=1)
        elif x.device.is_cpu:
            world.Recv(x, source=0)
        else:
            with x.on_host() as staged:
                world.Recv(staged, source=0)
        assert float(x.sum()) == 999_000 * world.rank and float(before.sum()) == 1000
    """
    permissions = [
        "OMPI_ALLOW_RUN_AS_ROOT",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
        "OMPI_MCA_rmaps_base_oversubscribe",
    ]
    run_script(code, "mpirun", "-n", "2", **dict.fromkeys(permissions, "1"))


@pytest.mark.full
def test_petsc_sees_a_write_to_its_vector():
    petsc = pytest.importorskip("petsc4py.PETSc")
    if not xp.default_device().is_cpu:
        pytest.skip("this PETSc's vectors are on the host")
    vector = petsc.Vec().createSeq(1000)
    x = xp.from_dlpack(vector, copy=False)
    x[...] = xp.arange(1000)
    assert vector.sum() == 499_500
    ours = xp.ones(10)
    petsc.Vec().createWithDLPack(ours).scale(3)
    assert float(ours.sum()) == 30
