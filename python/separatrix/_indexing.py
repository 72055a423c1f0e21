"""Subscripts of whole arrays."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from . import _core
from ._array import Array, array, broadcast
from ._making import indices
from ._operations import term_as
from ._tracing import NotForWholeArraysError, current, error_here
from ._types import INT64


def is_advanced(index: Any) -> bool:
    return isinstance(index, Array | list) or (isinstance(index, np.ndarray) and index.ndim > 0)


def _ranges(x: Array, index: Any) -> tuple[list[range], tuple[int, ...]]:
    """One for each axis, and the shape of what they select."""
    entries = index if isinstance(index, tuple) else (index,)
    if any(map(is_advanced, entries)):
        raise error_here("an array of positions must be the only subscript", NotForWholeArraysError)
    shape = np.broadcast_to(False, x.shape)[entries].shape
    given = [entry for entry in entries if entry is not None]
    gap = next((k for k, entry in enumerate(given) if entry is Ellipsis), len(given))
    given[gap : gap + 1] = [slice(None)] * (x.ndim - len(given) + (gap < len(given)))
    ranges = []
    for entry, extent in zip(given, x.shape, strict=True):
        first = 0 if isinstance(entry, slice) else operator.index(entry) % extent
        ranges.append(range(extent)[entry] if isinstance(entry, slice) else range(first, first + 1))

    trace = current.get()
    if trace and not shape:
        trace.elements_left -= 1
        if trace.elements_left < 0:
            raise error_here("too many single elements are named; use slices", NotForWholeArraysError)
    return ranges, shape


def gathered(x: Array, index: Any) -> Array:
    if not isinstance(index, Array) and np.asarray(index).dtype == bool:
        index = np.arange(len(x))[index]
    positions = array(index, device=x.device)
    if positions.dtype == bool and not current.get():
        return array(x.numpy()[positions.numpy()], device=x.device)
    if positions.dtype == bool:
        raise error_here("a traced mask cannot choose elements; use np.where(condition, a, b)")
    if x.ndim != 1 or (positions.dtype.kind not in "iu" and positions.size > 0):
        raise error_here("positions must be integers, into an array with one axis", NotForWholeArraysError)
    positions = positions.astype(np.int64)
    positions = np.where((positions < 0) & (positions >= -len(x)), positions + len(x), positions)  # type: ignore[assignment]
    return Array(_core.gather(x._term, positions._term, True), x._pending + positions._pending)


def sliced(x: Array, index: Any) -> Array:
    ranges, shape = _ranges(x, index)
    if not x.shape:
        return x.reshape(shape)
    if not shape:
        position = int(np.ravel_multi_index([each[0] for each in ranges], x.shape))
        return Array(_core.gather(x._term, term_as(INT64, position), False), x._pending)
    bounds = [(each.start, each.stop, each.step) if each else (0, 0, 1) for each in ranges]
    return Array(_core.reshape(_core.slice(x._term, bounds), shape), x._pending + 1)


def with_values(x: Array, index: Any, values: Any) -> Array:
    """What `x[index] = values` makes of x."""
    new = Array(term_as(x._code, x._operand(values)))
    if is_advanced(index):
        mask = array(index, device=x.device)
        if mask.dtype != bool or mask.shape != x.shape or new.shape:
            raise error_here("assign to slices, or one value to a mask", NotForWholeArraysError)
        return np.where(mask, new, x)  # type: ignore[return-value]

    ranges, shape = _ranges(x, index)
    source = broadcast(new._term, shape, x.device) if new.shape else new._term
    if ranges == [range(extent) for extent in x.shape]:
        return Array(_core.reshape(source, x.shape) if source.shape else source)
    if not all(ranges):
        return x
    is_inside: Any = True
    position: Any = 0
    for axis, each in enumerate(ranges):
        distance = (indices(x.shape, axis, device=x.device) - each.start) * (1 if each.step > 0 else -1)
        along = distance if abs(each.step) == 1 else distance // abs(each.step)
        is_inside = is_inside & (along >= 0) & (along < len(each)) & (along * abs(each.step) == distance)
        position = position * len(each) + along
    if new.shape:
        new = Array(_core.gather(source, np.where(is_inside, position, 0)._term, False))  # type: ignore[attr-defined]
    return np.where(is_inside, new, x)  # type: ignore[return-value]
