"""Arrays that are made on a device, or shared with it."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from . import _core, _dlpack
from ._array import Array, Shape, broadcast, place_of
from ._operations import term_as
from ._types import UINT64, DeviceLike, code_of, precision_of


def _extents(shape: int | Sequence[int]) -> Shape:
    extents = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    if any(not 0 <= extent < 2**63 for extent in extents):
        raise _core.InputError(f"the shape is {extents}; its extents must be from 0 to 2^63")
    return extents


def full(
    shape: int | Sequence[int], value: float, dtype: DTypeLike = float, *, device: DeviceLike = None
) -> Array:
    """The same value throughout."""
    return Array(
        broadcast(term_as(code_of(dtype), value), _extents(shape) or (1,), place_of(device))
    ).reshape(shape)


def linspace(
    first: float, last: float, count: int, dtype: DTypeLike = float, *, device: DeviceLike = None
) -> Array:
    """Evenly spaced values with both ends exact: the same bits as `--sweep` and C++ give."""
    return Array(_core.linspace(place_of(device), precision_of(dtype), first, last, *_extents(count)))


def indices(shape: int | Sequence[int], axis: int | None = None, *, device: DeviceLike = None) -> Array:
    """Each element's position in memory, or along an axis. It takes no memory."""
    extents = _extents(shape)
    return Array(
        _core.indices(place_of(device), extents, axis if axis is None or axis >= 0 else axis + len(extents))
    )


def _random(
    is_normal: bool, seed: int, shape: int | Sequence[int], dtype: DTypeLike, device: DeviceLike
) -> Array:
    counter = term_as(UINT64, indices(shape, device=device)._term)
    return Array(_core.random(precision_of(dtype), is_normal, seed, counter))


def random_uniform(
    seed: int, shape: int | Sequence[int], dtype: DTypeLike = float, *, device: DeviceLike = None
) -> Array:
    """Uniform on [0, 1). Each is a function of the seed and its position, the same on every device."""
    return _random(False, seed, shape, dtype, device)


def random_normal(
    seed: int, shape: int | Sequence[int], dtype: DTypeLike = float, *, device: DeviceLike = None
) -> Array:
    """With mean 0 and variance 1. It is not independent of `random_uniform` with the same seed."""
    return _random(True, seed, shape, dtype, device)


def from_dlpack(source: Any) -> Array:
    """Shares the memory of a contiguous array of NumPy, PyTorch, CuPy or JAX, on the host or on CUDA.

    What is assigned to the result lands in that memory, unless it is read-only.
    """
    buffer, code, rank = _dlpack.borrow(source)
    return Array._stored(buffer, code, rank > 0)
