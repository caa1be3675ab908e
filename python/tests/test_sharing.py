"""Memory that is shared with other array libraries."""

import contextlib
import weakref

import cluda as xp
import numpy as np
import pytest


class Peer:
    """Another library whose arrays can be on the default device."""

    def __init__(self, name):
        device = xp.default_device()
        if not (device.is_cpu if name == "numpy" else device.api == "cuda"):
            pytest.skip(f"{name} has no arrays on this device")
        self.name, self.library = name, pytest.importorskip(name)

    def arange(self, count):
        place = {"device": "cuda"} if self.name == "torch" else {}
        return self.library.arange(count, dtype=self.library.float32, **place)

    def other_stream(self):
        """One that does not wait for the default stream."""
        if self.name == "torch":
            return self.library.cuda.stream(self.library.cuda.Stream())
        return (
            self.library.cuda.Stream(non_blocking=True)
            if self.name == "cupy"
            else contextlib.nullcontext()
        )


@pytest.fixture(params=["numpy", "cupy", "torch"])
def peer(request):
    return Peer(request.param)


def slow_zero():
    """Work that the host would overtake, if nothing ordered the two."""
    count = 1 << (22 if xp.default_device().is_cpu else 32)
    return (xp.sin(xp.arange(count, dtype="float32")).max() > 2).astype("float32")


def test_each_side_sees_the_others_writes_to_an_imported_array(peer):
    theirs = peer.arange(100)
    ours = xp.from_dlpack(theirs.reshape(10, 10)[:, 4::2].T)
    for number in range(1, 3):
        ours += slow_zero() + 1000
        assert float(theirs.sum()) == 4950 + 30_000 * number
    doubled = ours * 2 + 1
    theirs *= 0
    assert float(ours.sum()) == 0 and float(doubled[0, 0]) == 4009


def test_each_side_sees_the_others_writes_to_an_exported_array(peer):
    for stream in (contextlib.nullcontext(), peer.other_stream(), peer.other_stream()):
        ours = xp.arange(100, dtype="float32") + slow_zero()
        earlier = ours + 1
        with stream:
            theirs = peer.library.from_dlpack(ours)
            assert float(theirs.sum()) == 4950
            theirs *= 2
            assert float(theirs[1]) == 2
        assert float(ours.sum()) == 9900 and float(earlier.sum()) == 5050
        ours[...] = ours[::-1]
        assert float(theirs[0]) == 198


def test_memory_that_is_imported_twice_gives_its_old_values(peer):
    theirs = peer.arange(100_000)
    first, second = xp.from_dlpack(theirs), xp.from_dlpack(theirs)
    first[4:] = second[:-4]
    assert float(theirs[-1]) == 99_995
    expected = second.get()[::-1] + second.get()
    xp.add.at(first, xp.arange(100_000)[::-1], second)
    assert theirs.tolist() == expected.tolist()


def test_a_replay_takes_shared_memory_only_as_its_state(peer):
    ours, total = xp.ones(4, "float32"), xp.zeros(4, "float32")
    theirs = peer.library.from_dlpack(ours)
    with pytest.raises(ValueError, match="part of the state"):
        xp.Replay(lambda total: total.fill(total + ours), total)
    xp.Replay(lambda x: x.fill(x * 2), ours).run(3)
    assert theirs.tolist() == [8] * 4


def test_an_empty_array_passes_both_ways(peer):
    theirs = peer.library.from_dlpack(xp.zeros((0, 3)))
    assert xp.from_dlpack(theirs).shape == (0, 3)


def test_read_only_memory_stays_so_and_an_owner_lasts_as_long_as_it_is_needed():
    Peer("numpy")
    assert not np.from_dlpack(xp.broadcast_to(xp.ones(2), (2, 2))).flags.writeable
    theirs = np.ones(4)
    theirs.flags.writeable = False
    ours, watcher = xp.from_dlpack(theirs), weakref.ref(theirs)
    del theirs
    with pytest.raises(ValueError, match="read-only"):
        ours += 1
    assert watcher() is not None and float(ours.sum()) == 4


def test_any_device_copies_to_and_from_the_host():
    host = np.arange(9.0)[1:]
    ours = xp.from_dlpack(host)
    assert np.from_dlpack(ours + 1, device="cpu").tolist() == (host + 1).tolist()
    with ours.on_host() as values:
        values[0] = -1
    assert float(ours[0]) == -1


def test_an_opencl_buffer_is_not_given_for_an_address():
    x = xp.ones(3)
    if x.device.is_cpu or x.device.api == "cuda":
        pytest.skip("this device's memory has addresses")
    with pytest.raises(BufferError, match="on_host"):
        x.__dlpack__(stream=-1, copy=False)
    assert not hasattr(x, "__cuda_array_interface__")


def test_the_cuda_array_interface_works_both_ways():
    cupy = Peer("cupy").library

    class Bare:
        def __init__(self, array):
            self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__

    ours = xp.arange(6.0).reshape(2, 3) + slow_zero()
    theirs = cupy.asarray(Bare(ours.T))
    theirs += 1
    back = xp.asarray(Bare(theirs[::-1]))
    back[0] = 0
    assert ours.tolist() == [[1, 2, 0], [4, 5, 0]]


def test_jax_passes_arrays_both_ways():
    jnp = Peer("jax.numpy").library
    assert (
        float(xp.from_dlpack(jnp.from_dlpack(xp.ones(64, "float32") + slow_zero()) * 2).sum())
        == 128
    )
