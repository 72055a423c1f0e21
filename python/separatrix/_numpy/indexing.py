"""Reading and writing by any of NumPy's indices, which may themselves be traced."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._array import Array, array, device_or_default
from .._complex import Complex, paired
from .._members import Scalar, Vector, object_array
from .._operations import term_as
from .._operators import Traced, operand_of
from .._registry import PROTOCOLS, implements
from .._tracing import current_trace, error_here, fail_where, unsupported
from .._types import DTYPES, INT64
from .elementwise import TruePositions, position_of_true
from .pairs import is_formula
from .values import Selected, apply, as_array, as_result, as_value, converted, is_complex, lifted

Entries = tuple[Any, ...]


def _entries_of(index: Any) -> Entries:
    """The subscripts, with each list as an array, and each traced one whose value is known as that value."""

    def entry_of(x: Any) -> Any:
        if isinstance(x, TruePositions):
            return x.mask
        if isinstance(x, list | tuple | range):
            return as_value(x) if len(x) > 0 else np.zeros(0, int)
        if isinstance(x, Vector) and (known := x.known_values()) is not None:
            return known
        if isinstance(x, slice) and any(isinstance(bound, Traced) for bound in (x.start, x.stop, x.step)):
            raise error_here("a traced value cannot bound a slice; use a mask, as in np.arange(n) < k")
        return x

    return tuple(map(entry_of, index if isinstance(index, tuple) else (index,)))


def _is_basic(entries: Entries) -> bool:
    """Whether NumPy gives a view."""
    basic = int | np.integer | slice
    return all(x is None or x is Ellipsis or (isinstance(x, basic) and type(x) is not bool) for x in entries)


def positions_in(shape: tuple[int, ...]) -> NDArray[np.int64]:
    return np.arange(np.prod(shape, dtype=np.int64)).reshape(shape)


def taken(x: Array, positions: NDArray[Any]) -> Array:
    """The elements of a whole array at these positions in its memory."""
    if positions.ndim > _core.max_rank:
        raise unsupported(f"an array with more than {_core.max_rank} axes")
    if positions.size == 0:
        return lifted(np.zeros(positions.shape, x.dtype), x)  # type: ignore[no-any-return]
    source = x if x.shape else x._reshaped((1,))
    if positions.ndim == 0:
        return Array(_core.gather(source._term, term_as(INT64, int(positions)), False), x._pending)
    narrow = positions.astype(np.int32 if x.size < 2**31 else np.int64)
    at = term_as(INT64, array(narrow, device=x.device)._term)
    return Array(_core.gather(source._term, at, False), x._pending + 1)


def scattered(x: Array, index: Any, values: Any) -> Array:
    """A copy of a whole array as it would be after `x[index] = values`, for an index that is known."""
    values = converted(lifted(values, x), x.dtype)
    sources = np.full(x.shape, -1)
    sources[index] = positions_in(values.shape)
    return np.where(sources >= 0, taken(values, np.maximum(sources, 0)), x)  # type: ignore[return-value]


def look_up(table: Any, positions: Any) -> Any:
    """The elements of a constant array or an Array at traced positions in its memory, which must be
    in range.
    """
    if is_complex(table):
        return paired(look_up(table.real, positions), look_up(table.imag, positions))
    if not isinstance(table, Array):
        trace = current_trace.get()
        uploads = trace.uploads if trace else {}
        key = table.dtype, table.tobytes()
        if key not in uploads:
            device = positions.device if isinstance(positions, Array) else device_or_default(None)
            flat = table.ravel()
            uploads[key] = array(flat if flat.dtype in DTYPES.values() else flat + np.int32(0), device=device)
        table = uploads[key]
    # An ensemble can look up only what is in memory.
    stored = table._term if table._is_symbolic() else table._memory().read()

    def read(position: Any) -> _core.Term:
        return term_as(table._type, _core.gather(stored, term_as(INT64, position), False))

    return apply(read, lambda position: table.numpy().flat[position], [positions])


def _within_range(index: Any, extent: int) -> Any:
    """A traced index counted from the start. Python raises IndexError where it is out of range."""
    if index.dtype.kind not in "iu":
        raise IndexError("only integers, slices and masks are valid indices")
    index = converted(index, np.int64)
    fail_where(
        (index < -extent) | (index >= extent), f"IndexError: an index is out of bounds for {extent} elements"
    )
    return np.clip(index + extent * (index < 0), 0, extent - 1)


def _chosen_from(x: Vector, entries: Entries, which: int) -> Any:
    """Registers cannot be indexed, so this compares the traced index with each value that it may have."""
    before, index, after = entries[:which], entries[which], entries[which + 1 :]
    if index.shape:
        if which > 0:
            raise unsupported("an array of traced positions after another subscript")
        return np.stack([get_item(x, (each, *after)) for each in index])
    extent = x.shape[_axis_of(entries, which, x.ndim)]
    index = _within_range(index, extent)
    result = get_item(x, (*before, 0, *after))
    for j in range(1, extent):
        result = np.where(index == j, get_item(x, (*before, j, *after)), result)
    return result


def _axis_of(entries: Entries, which: int, ndim: int) -> int:
    if any(x is Ellipsis for x in entries[:which]):
        return ndim - sum(x is not None for x in entries[which:])
    return sum(x is not None for x in entries[:which])


def _looked_up(table: Any, entries: Entries) -> Any:
    """For a constant array or an Array: the positions for indices of zero, moved along by the
    traced indices.
    """
    traced = [k for k, x in enumerate(entries) if isinstance(x, Traced)]
    has_axes = any(entries[k].shape for k in traced)
    leading = next(
        (k for k, x in enumerate(entries) if x is None or x is Ellipsis or isinstance(x, slice)), len(entries)
    )
    if (has_axes and traced[-1] >= leading) or any(
        np.ndim(x) > 0 for x in entries[leading:] if isinstance(x, np.ndarray)
    ):
        raise unsupported("an array of traced positions after a slice")
    zeros = tuple(np.zeros(x.shape, int) if isinstance(x, Traced) else x for x in entries)
    first = 0 if table.ndim == len(entries) == 1 else positions_in(table.shape)[zeros]
    trailing = np.ndim(first) - len(np.broadcast_shapes(*map(np.shape, zeros[:leading]))) if has_axes else 0
    positions: Any = first
    for k in traced:
        axis = _axis_of(entries, k, table.ndim)
        offset = _within_range(entries[k], table.shape[axis])
        if axis < table.ndim - 1:
            offset = offset * int(np.prod(table.shape[axis + 1 :]))
        if trailing > 0 and offset.shape:
            offset = offset.reshape(offset.shape + (1,) * trailing)
        positions = offset if table.ndim == len(entries) == 1 else positions + offset
    return look_up(table, positions)


def _traced_mask(x: Any, entries: Entries) -> Traced | None:
    if not any(isinstance(each, Traced) and each.dtype == bool for each in entries):
        return None
    mask: Traced = entries[0]
    if len(entries) > 1 or mask.shape != x.shape:
        raise unsupported(
            "a traced mask that is not the only subscript, or has another shape than its array,"
        )
    return mask


def _can_be_checked_on_the_device(index: Any) -> bool:
    trace = current_trace.get()
    if as_array(index).dtype.kind not in "iu":
        return False
    return trace is None or (isinstance(index, Array) and (trace.is_elementwise or not index._is_symbolic()))


def _gathered_on_the_device(x: Array, positions: Any) -> Array:
    """The device checks the positions, and reports a bad one when the values are read."""
    positions = array(positions, np.int64, device=x.device)
    counts_from_the_end = (positions < 0) & (positions >= -len(x))
    positions = np.where(counts_from_the_end, positions + len(x), positions)
    return Array(_core.gather(x._term, positions._term, True), x._pending + positions._pending)


def _known(entries: Entries) -> Entries:
    """Outside a trace, every Array has its values."""
    return (
        entries if current_trace.get() else tuple(x.numpy() if isinstance(x, Array) else x for x in entries)
    )


def get_item(x: Any, index: Any) -> Any:
    """`x[index]`, where either is traced."""
    if isinstance(x, Selected):
        return get_item(x.values.ravel(), position_of_true(x.mask, index))
    entries = _entries_of(index)
    if isinstance(x, Complex):
        x = x if x.shape else lifted(x)
        return paired(get_item(x.real, entries), get_item(x.imag, entries))
    if isinstance(x, Scalar):
        x = lifted(x)
    if isinstance(x, Array) and _is_basic(entries):
        return x._slice(entries)
    if isinstance(x, Array) and len(entries) == x.ndim == 1 and _can_be_checked_on_the_device(entries[0]):
        return _gathered_on_the_device(x, entries[0])
    entries = _known(entries)
    which = next((k for k, each in enumerate(entries) if isinstance(each, Traced)), None)
    if which is None:
        if isinstance(x, Array):
            return taken(x, np.asarray(positions_in(x.shape)[entries]))
        return x._derived(x.items[entries]) if isinstance(x, Vector) else x[entries]
    if (mask := _traced_mask(x, entries)) is not None:
        return Selected(lifted(x).copy(), mask.copy())
    if isinstance(x, Vector):
        known = x.known_values()
        return _chosen_from(x, entries, which) if known is None else _looked_up(known, entries)
    return _looked_up(x, entries)


def _set_through_mask(x: Any, mask: Any, values: Any) -> None:
    if isinstance(values, Selected) and values.has_mask(mask):
        values = values.values
    elif isinstance(values, Selected) or values.size != 1:
        raise unsupported(
            "assigning through a traced mask anything but a number, or what the same mask chose,"
        )
    set_item(x, ..., np.where(mask, converted(values, x.dtype), x))


def _set_at_traced_index(x: Any, entries: Entries, which: int, values: Any) -> None:
    before, index, after = entries[:which], entries[which], entries[which + 1 :]
    if index.shape:
        raise unsupported("assigning to an array of traced positions")
    extent = x.shape[_axis_of(entries, which, x.ndim)]
    index = _within_range(index, extent)
    values = converted(values, x.dtype)
    if x.ndim == len(entries) == 1:
        set_item(x, ..., np.where(np.arange(extent) == index, values, x))
        return
    for j in range(extent):
        target = (*before, j, *after)
        set_item(x, target, np.where(index == j, values, get_item(x, target)))


def _without_leading_ones(values: Any, ndim: int) -> Any:
    while values.ndim > ndim and values.shape[0] == 1:
        values = values[0]
    return values


def set_item(x: Any, index: Any, given: Any) -> None:
    """`x[index] = given`, where x is traced."""
    if isinstance(x, Scalar | Selected):
        raise TypeError("a number, or what a mask chose, cannot be assigned to")
    entries = _known(_entries_of(index))
    values = as_array(given)
    if isinstance(x, Complex):
        # The values may be a view of x, which the first assignment changes.
        imag = values.imag.copy() if is_complex(values) else 0.0
        set_item(x.real, entries, values.real)
        set_item(x.imag, entries, imag)
        return
    which = next((k for k, each in enumerate(entries) if isinstance(each, Traced)), None)
    if (mask := _traced_mask(x, entries)) is not None:
        _set_through_mask(x, mask, values)
    elif which is not None:
        _set_at_traced_index(x, entries, which, values)
    elif isinstance(x, Vector):
        _set_items(x, entries, values)
    elif _is_basic(entries):
        shape = np.broadcast_to(False, x.shape)[entries].shape
        values = _without_leading_ones(converted(values, x.dtype), len(shape))
        if np.broadcast_shapes(values.shape, shape) != shape:
            raise _core.InputError(f"values of shape {values.shape} do not fit in the shape {shape}")
        operand = operand_of(values)
        new = lifted(values, x)._term if operand is None else term_as(x._type, operand)
        x._assign(x._with_slice(entries, new))
    else:
        x._assign(scattered(x, entries, values))


def _set_items(x: Vector, entries: Entries, values: Any) -> None:
    is_whole = len(entries) <= x.ndim and all(
        each is ... or (isinstance(each, slice) and each == slice(None)) for each in entries
    )
    if is_whole and is_formula(x) and x.take_formula_of(values):
        return
    if isinstance(values, Scalar):
        x._write(entries, term_as(x._type, values._term))
        return
    items = converted(lifted(values, x), x.dtype).items
    target_shape = np.shape(object_array(x.items[entries]))
    # An array of objects would take a whole array as one element.
    x._write(entries, items if target_shape else items.reshape(())[()])


@implements("numpy", "take")
def _take(a: Any, indices: Any, axis: int | None = None, mode: str = "raise") -> Any:
    a = as_array(a)
    if axis is None:
        a, axis = a.ravel(), 0
    indices = as_array(indices)
    if mode != "raise":
        indices = indices % a.shape[axis] if mode == "wrap" else np.clip(indices, 0, a.shape[axis] - 1)
    return as_result(get_item(a, (slice(None),) * (axis % a.ndim) + (indices,)))


@implements("numpy", "choose")
def _choose(a: Any, choices: Any) -> Any:
    fail_where((a < 0) | (a >= len(choices)), "ValueError: invalid entry in choice array")
    return np.select([a == k for k in range(len(choices))], list(choices))


@implements("numpy", "copyto")
def _copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    dst[...] = src if where is True else np.where(where, src, dst)


@implements("numpy", "putmask")
def _putmask(a: Any, mask: Any, values: Any) -> None:
    if np.shape(values) not in ((), a.shape):
        raise unsupported("np.putmask with values that repeat")
    a[...] = np.where(mask, values, a)


@implements("numpy", "fill_diagonal")
def _fill_diagonal(a: Any, val: Any) -> None:
    along = np.arange(min(a.shape))
    a[(along,) * a.ndim] = val


PROTOCOLS.update(getitem=get_item, setitem=set_item)
