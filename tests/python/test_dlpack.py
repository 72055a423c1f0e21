import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

sx = pytest.importorskip("separatrix")


@pytest.fixture
def cuda():
    try:
        return sx.Device("cuda")
    except sx.InputError as absent:
        pytest.skip(str(absent))


@pytest.mark.parametrize("dtype", ["float64", "float32", "int32", "uint64", "uint8", "bool"])
@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_numpy_lends_and_borrows_without_a_copy(dtype, shape):
    host = np.ones(shape, dtype)
    back = np.from_dlpack(sx.from_dlpack(host))
    assert (back.shape, back.dtype) == (shape, dtype)
    assert host.size == 0 or back.ctypes.data == host.ctypes.data


def test_assignments_land_in_borrowed_memory_and_spare_what_was_read_before():
    host = np.arange(4.0)
    x = sx.from_dlpack(host)
    doubled = 2 * x
    x += 1
    x[:2] = x[2:]
    assert host.tolist() == [3, 4, 3, 4]
    assert doubled.numpy().tolist() == [0, 2, 4, 6]
    host[0] = 9
    assert float(x[0]) == 9


def test_borrowed_memory_lasts_as_long_as_what_reads_it():
    host = np.arange(4.0)
    watcher = weakref.ref(host)
    doubled = 2 * sx.from_dlpack(host)
    del host
    gc.collect()
    assert watcher() is not None
    assert doubled.numpy().tolist() == [0, 2, 4, 6]
    assert watcher() is None


def test_lent_memory_outlasts_the_array_and_its_assignments():
    x = sx.array([1.0, 2, 3], device="cpu")
    lent = np.from_dlpack(x[1:])
    x += 1
    del x
    sx.array([7.0, 7, 7], device="cpu")
    assert lent.tolist() == [2, 3]


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy lends no read-only arrays")
def test_read_only_memory_is_never_written():
    host = np.arange(3.0)
    host.flags.writeable = False
    x = sx.from_dlpack(host)
    x += 1
    assert (host.tolist(), x.numpy().tolist()) == ([0, 1, 2], [1, 2, 3])


def test_what_cannot_be_shared_says_so():
    for host, words in (np.ones((3, 3))[:, :2], "not contiguous"), (np.ones(3, np.float16), "32 or 64 bits"):
        with pytest.raises(BufferError, match=words):
            sx.from_dlpack(host)
    with pytest.raises(BufferError, match="one cpu or cuda device"):
        np.from_dlpack(sx.full(3, 1, device="reference,reference"))


def slowly(x):
    """x + 100,000, which takes long enough that a reader on another stream would come too early."""
    return sx.loop((x, 0), lambda x, n: n < 100_000, lambda x, n: (x + 1, n + 1))[0]


SIZE = 1 << 20


def test_pytorch_is_ordered_on_its_own_stream(cuda):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        for turn in range(3):
            theirs = torch.zeros(SIZE, dtype=torch.float64, device="cuda")
            torch.cuda._sleep(50_000_000)
            theirs += turn
            ours = sx.from_dlpack(theirs)
            assert torch.from_dlpack(slowly(ours)).min().item() == 100_000 + turn
            assert torch.from_dlpack(ours).data_ptr() == theirs.data_ptr()
            ours[...] = slowly(ours)
            assert theirs.min().item() == 100_000 + turn
    on_host = torch.arange(3.0)
    assert torch.from_dlpack(sx.from_dlpack(on_host)).data_ptr() == on_host.data_ptr()


def test_cupy_is_ordered_on_its_own_stream(cuda):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        for turn in range(3):
            theirs = cupy.full(SIZE, float(turn))
            ours = sx.from_dlpack(theirs)
            assert cupy.from_dlpack(slowly(ours)).min() == 100_000 + turn
            assert cupy.from_dlpack(ours).data.ptr == theirs.data.ptr


def test_jax_shares_memory(cuda, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    for turn in range(3):
        theirs = jnp.full(SIZE, turn, "float32")
        ours = sx.from_dlpack(theirs)
        assert ours.device == cuda
        assert_array_equal(jnp.from_dlpack(slowly(ours)).min(), 100_000 + turn)
        assert jnp.from_dlpack(ours).unsafe_buffer_pointer() == theirs.unsafe_buffer_pointer()
