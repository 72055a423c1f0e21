"""The functions that only move elements about."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._array import Array
from .._complex import Complex, paired
from .._members import Vector
from .._operations import broadcast
from .._registry import FUNCTIONS, PROTOCOLS, implements
from .._shift import shift
from .._tracing import count_element_access, unsupported
from .indexing import positions_in, scattered, taken
from .values import Selected, as_array, as_result, lifted, lifted_together, on_each_part


def axis_of(x: Any, axis: int) -> int:
    if not -x.ndim <= axis < x.ndim:
        raise _core.InputError(f"an array of shape {x.shape} has no axis {axis}")
    return operator.index(axis) % int(x.ndim)


def along(x: Any, axis: int, index: Any) -> Any:
    return x[(slice(None),) * axis_of(x, axis) + (index,)]


def rearranged(move: Callable[..., Any], *given: Any) -> Any:
    """`move(*given)`, for a function that only copies elements, or fills in zeros.

    NumPy runs the function itself, on arrays of the elements' positions, so its meaning is NumPy's. The
    result is a view where NumPy's is.
    """
    arrays = lifted_together(given)
    if isinstance(arrays[0], Complex):
        real = rearranged(move, *(x.real for x in arrays))
        imag = rearranged(move, *(x.imag for x in arrays))
        return type(real)(map(paired, real, imag)) if isinstance(real, list | tuple) else paired(real, imag)
    if isinstance(arrays[0], Vector):
        moved = move(*(x.items for x in arrays))
        finish = _items_of_result(arrays[0])
    else:
        # Position 0 stands for a zero.
        starts = np.cumsum([1, *(x.size for x in arrays)])
        positions = [
            np.asarray(start + positions_in(x.shape)) for start, x in zip(starts, arrays, strict=False)
        ]
        moved = move(*positions)
        finish = _elements_at_positions(arrays, positions[0])
    return type(moved)(map(finish, moved)) if isinstance(moved, list | tuple) else finish(moved)


def _items_of_result(first: Vector) -> Callable[[Any], Any]:
    def finish(items: Any) -> Any:
        result = first._derived(items)
        # The zeros that NumPy fills in are integers.
        return result.astype(first.dtype) if isinstance(result, Vector) and result._base is None else result

    return finish


def _elements_at_positions(arrays: Sequence[Array], of_first: Any) -> Callable[[Any], Array]:
    first = arrays[0]

    def finish(moved: Any) -> Array:
        positions = np.asarray(moved) - 1
        if np.may_share_memory(moved, of_first) and first.shape:
            if np.array_equal(positions.ravel(), np.arange(first.size)) and positions.ndim <= _core.max_rank:
                return first._reshaped(positions.shape)
            index = np.unravel_index(positions, first.shape)
            return first._make_view(
                lambda base: taken(base, positions), lambda view: scattered(first, index, view)
            )
        pool = first if len(arrays) == 1 else _concatenate([x.ravel() for x in arrays])
        result = taken(pool, np.maximum(positions, 0))
        return np.where(positions >= 0, result, result.dtype.type(0)) if (positions < 0).any() else result  # type: ignore[return-value]

    return finish


def _of_first_argument(name: str) -> Callable[..., Any]:
    function = getattr(np, name)
    return lambda a, *args, **kwargs: rearranged(lambda x: function(x, *args, **kwargs), a)


_MOVERS = """flip flipud fliplr rot90 swapaxes moveaxis rollaxis squeeze expand_dims tile repeat resize
    delete diag diagflat diagonal triu tril split array_split hsplit vsplit compress""".split()
FUNCTIONS.add("numpy", {name: _of_first_argument(name) for name in _MOVERS})
FUNCTIONS.add(
    "numpy.fft",
    {
        "fftshift": lambda x, axes=None: rearranged(lambda each: np.fft.fftshift(each, axes), x),
        "ifftshift": lambda x, axes=None: rearranged(lambda each: np.fft.ifftshift(each, axes), x),
    },
)


@implements("numpy", "insert")
def _insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    values = as_array(values).astype(as_array(arr).dtype)
    return rearranged(lambda old, new: np.insert(old, obj, new, axis), arr, values)


@implements("numpy", "block")
def _block(arrays: Any) -> Any:
    def leaves(nested: Any) -> list[Any]:
        return [leaf for each in nested for leaf in leaves(each)] if isinstance(nested, list) else [nested]

    def rebuilt(nested: Any, parts: Any) -> Any:
        return [rebuilt(each, parts) for each in nested] if isinstance(nested, list) else next(parts)

    return rearranged(lambda *parts: np.block(rebuilt(arrays, iter(parts))), *leaves(arrays))


# The functions below have a way for whole arrays that needs no list of positions.


@implements("numpy", "reshape")
@on_each_part
def _reshape(a: Any, shape: Any = None, order: str = "C", newshape: Any = None) -> Any:
    shape = newshape if shape is None else shape
    a = lifted(a)
    if isinstance(a, Vector) or order != "C":
        return rearranged(lambda x: np.reshape(x, shape, order=order), a)  # type: ignore[call-overload]
    shape = np.broadcast_to(False, a.shape).reshape(shape).shape
    if len(shape) > _core.max_rank:
        raise unsupported(f"an array with more than {_core.max_rank} axes")
    loses_axes = sum(extent > 1 for extent in shape) < sum(extent > 1 for extent in a.shape)
    if loses_axes and not a._is_contiguous:
        # NumPy has to copy such an array, so a write to the result does not reach it.
        a = a._snapshot()
    return a._reshaped(shape)


@implements("numpy", "ravel")
def _ravel(a: Any, order: str = "C") -> Any:
    if order not in ("C", "F"):
        raise unsupported(f"the order '{order}'")
    return a if isinstance(a, Selected) else _reshape(a, -1, order)


@implements("numpy", "transpose")
@on_each_part
def _transpose(a: Any, axes: Any = None) -> Any:
    if not a.shape:
        return a
    if isinstance(a, Array) and (axes is None or list(axes) == list(range(a.ndim))[::-1]):
        return a._transposed()
    return rearranged(lambda x: np.transpose(x, axes), a)


@implements("numpy", "broadcast_to")
@on_each_part
def _broadcast_to(array: Any, shape: Any) -> Any:
    x = lifted(array)
    shape = np.broadcast_to(np.broadcast_to(False, x.shape), shape).shape
    if isinstance(x, Vector):
        return x._derived(np.broadcast_to(x.items, shape))
    if len(shape) > _core.max_rank:
        raise unsupported(f"an array with more than {_core.max_rank} axes")
    return Array(broadcast(x._term, shape, x.device), x._pending)


@implements("numpy", "roll")
@on_each_part
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if not isinstance(a, Array):
        return rearranged(lambda x: np.roll(x, shift, axis), a)
    if axis is None:
        return _rotated(a.ravel(), int(np.sum(shift)), 0).reshape(a.shape)
    for by, direction in np.broadcast(shift, axis):
        a = _rotated(a, int(by), int(direction))
    return a


def _rotated(a: Array, by: int, axis: int) -> Any:
    return shift(a, -by, axis, "periodic")


@implements("numpy", "concatenate")
def _concatenate(arrays: Any, axis: int | None = 0, dtype: Any = None) -> Any:
    parts = lifted_together(list(arrays))
    if dtype is not None:
        parts = [x.astype(dtype) for x in parts]
    if axis is None:
        parts, axis = [x.ravel() for x in parts], 0
    if isinstance(parts[0], Complex):
        return paired(
            _concatenate([x.real for x in parts], axis), _concatenate([x.imag for x in parts], axis)
        )
    if isinstance(parts[0], Vector):
        return Vector(np.concatenate([x.items for x in parts], axis), parts[0]._type)
    axis = axis_of(parts[0], axis)
    if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}) > 1:
        raise _core.InputError(f"cannot concatenate the shapes {[x.shape for x in parts]}")
    shape = list(parts[0].shape)
    shape[axis] = sum(x.shape[axis] for x in parts)
    whole = Array(broadcast(_core.literal(parts[0]._type, 0), tuple(shape), parts[0].device))
    first = 0
    for x in parts:
        count_element_access()
        whole[(slice(None),) * axis + (slice(first, first + x.shape[axis]),)] = x
        first += x.shape[axis]
    return whole


@implements("numpy", "stack")
def _stack(arrays: Any, axis: int = 0) -> Any:
    parts = lifted_together(list(arrays))
    shape = np.expand_dims(np.broadcast_to(False, parts[0].shape), axis).shape
    if any(x.shape != parts[0].shape for x in parts):
        raise ValueError("all input arrays must have the same shape")
    return _concatenate([x.reshape(shape) for x in parts], axis)


def _with_axes(count: int) -> Callable[..., Any]:
    """np.atleast_1d and its kin."""
    function = getattr(np, f"atleast_{count}d")

    def one(x: Any) -> Any:
        x = as_array(x)
        return x if x.ndim >= count else x.reshape(function(np.broadcast_to(False, x.shape)).shape)

    return lambda *arrays: one(arrays[0]) if len(arrays) == 1 else tuple(map(one, arrays))


_at_least_1d, _at_least_2d, _at_least_3d = map(_with_axes, (1, 2, 3))


@implements("numpy", "hstack")
def _hstack(tup: Any) -> Any:
    parts = [_at_least_1d(x) for x in tup]
    return _concatenate(parts, 0 if parts[0].ndim == 1 else 1)


@implements("numpy", "column_stack")
def _column_stack(tup: Any) -> Any:
    return _concatenate([x if x.ndim > 1 else x.reshape(-1, 1) for x in map(as_array, tup)], 1)


@implements("numpy", "meshgrid")
def _meshgrid(*xi: Any, indexing: str = "xy") -> tuple[Any, ...]:
    grids = np.meshgrid(*(np.arange(np.size(x)) for x in xi), indexing=indexing)  # type: ignore[call-overload]
    return tuple(as_array(x).ravel()[grid] for x, grid in zip(xi, grids, strict=True))


def _padded_with_slices(a: Any, axis: int, before: int, after: int, mode: str, is_odd: bool) -> Any:
    """Each width must be less than the extent."""
    extent = a.shape[axis]
    if mode == "edge":
        ends = along(a, axis, slice(1)), along(a, axis, slice(-1, None))
        shapes = [(*a.shape[:axis], width, *a.shape[axis + 1 :]) for width in (before, after)]
        head, tail = map(np.broadcast_to, ends, shapes)
    elif mode == "wrap":
        head, tail = along(a, axis, slice(extent - before, None)), along(a, axis, slice(after))
    else:
        skipped = int(mode == "reflect")
        backwards = along(a, axis, slice(None, None, -1))
        head = along(backwards, axis, slice(extent - skipped - before, extent - skipped))
        tail = along(backwards, axis, slice(skipped, skipped + after))
        if is_odd:
            head = 2 * along(a, axis, slice(1)) - head
            tail = 2 * along(a, axis, slice(-1, None)) - tail
    return _concatenate([x for x in (head, a, tail) if x.size > 0], axis)


@implements("numpy", "pad")
def _pad(
    array: Any, pad_width: Any, mode: Any = "constant", constant_values: Any = 0, reflect_type: str = "even"
) -> Any:
    a = as_array(array)
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        widths = np.broadcast_to(pad_width, (a.ndim, 2))
        is_short = widths.dtype.kind == "i" and np.all((widths >= 0) & (a.shape > widths.T).T)
        is_odd = reflect_type == "odd"
        if is_odd and not is_short:
            raise unsupported("np.pad by an odd reflection that is as wide as the array")
        if not (is_odd or (isinstance(a, Array) and a.shape and is_short)):
            return rearranged(lambda x: np.pad(x, pad_width, mode), a)
        # Slices, unlike a list of positions, leave a stencil on the result recognisable.
        for axis, (before, after) in enumerate(widths.tolist()):
            a = _padded_with_slices(a, axis, before, after, mode, is_odd)
        return a
    if mode != "constant":
        raise unsupported(f"np.pad with the mode {mode!r}")
    widths = np.broadcast_to(pad_width, (a.ndim, 2))
    fills = np.broadcast_to(as_array(constant_values).astype(a.dtype), (a.ndim, 2))
    for axis in range(a.ndim):
        shapes = [(*a.shape[:axis], int(width), *a.shape[axis + 1 :]) for width in widths[axis]]
        before, after = (np.broadcast_to(fills[axis, side], shapes[side]) for side in (0, 1))
        a = _concatenate([x for x in (before, a, after) if x is a or x.size > 0], axis)
    return a


def _broadcast_arrays(*arrays: Any) -> tuple[Any, ...]:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return tuple(np.broadcast_to(as_array(x), shape) for x in arrays)


def _view(x: Any, dtype: Any) -> Any:
    """Only between a complex vector and its real and imaginary parts in turn. The result is a copy."""
    kinds = x.dtype.kind + np.dtype(dtype).kind
    if np.dtype(dtype) == x.dtype:
        return x[...]
    if kinds == "fc" and np.dtype(dtype).itemsize == 2 * x.dtype.itemsize:
        return x[..., ::2] + 1j * x[..., 1::2]
    if kinds == "cf" and 2 * np.dtype(dtype).itemsize == x.dtype.itemsize:
        return _stack([x.real, x.imag], -1).reshape(*x.shape[:-1], -1)
    raise unsupported(f"a view of {x.dtype} as {np.dtype(dtype)}")


FUNCTIONS.add(
    "numpy",
    {
        "shape": lambda a: as_array(a).shape,
        "ndim": lambda a: as_array(a).ndim,
        "size": lambda a, axis=None: as_array(a).size if axis is None else as_array(a).shape[axis],
        "copy": lambda a: as_result(as_array(a).copy()),
        "atleast_1d": _at_least_1d,
        "atleast_2d": _at_least_2d,
        "atleast_3d": _at_least_3d,
        "vstack": lambda tup: _concatenate([_at_least_2d(x) for x in tup], 0),
        "dstack": lambda tup: _concatenate([_at_least_3d(x) for x in tup], 2),
        "append": lambda arr, values, axis=None: _concatenate([arr, values], axis),
        "broadcast_arrays": _broadcast_arrays,
    },
)
PROTOCOLS.update(stack=_stack, view=_view)
