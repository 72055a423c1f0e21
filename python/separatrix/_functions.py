"""NumPy's functions on whole arrays."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from . import _core
from ._array import Array, array, broadcast
from ._making import full
from ._members import bounds_of_clip, clipping, interpolating
from ._operations import common_float, term_as, where
from ._sparse import SparseMatrix, on_device
from ._tracing import NotForWholeArraysError, current, error_here
from ._types import BOOL, INT32, INT64, UINT8, UINT32, UINT64, is_float

_SUM, _MIN, _MAX, _ARGMIN, _ARGMAX = range(5)
_EDGES = {"clamped": 0, "periodic": 1, "mirrored": 2}
_CONSTANT_EDGE = 3


def _first_array(*operands: Any) -> Array:
    return next(x for x in operands if isinstance(x, Array))


def _axis_of(x: Array, axis: int) -> int:
    if not -x.ndim <= axis < x.ndim:
        raise _core.InputError(f"an array of shape {x.shape} has no axis {axis}")
    return axis % x.ndim


def shift(x: Array, by: int, axis: int = -1, edge: str | float = "clamped") -> Array:
    """`shift(x, 1)[i]` is `x[i + 1]`. The edge is 'clamped', 'periodic', 'mirrored', or a number."""
    if not isinstance(x, Array):
        raise error_here("shift needs a whole Array, as separatrix.solve gives; here, use np.roll or slices")
    if isinstance(edge, str) and edge not in _EDGES:
        raise _core.InputError(f"edge is '{edge}'; it must be a number, or one of {', '.join(_EDGES)}")
    rule, beyond = (_EDGES[edge], 0.0) if isinstance(edge, str) else (_CONSTANT_EDGE, edge)
    axes_after = x.ndim - 1 - _axis_of(x, axis)
    shifted = _core.shift(x._term, axes_after, operator.index(by), rule, term_as(x._code, beyond))
    return Array(shifted, x._pending + 1)


def _roll(a: Array, shift_: Any, axis: Any = None) -> Array:
    if axis is None:
        return shift(a.ravel(), -int(np.sum(shift_)), edge="periodic").reshape(a.shape)
    for by, along in np.broadcast(shift_, axis):
        a = shift(a, -int(by), int(along), "periodic")
    return a


def _total_type(code: int) -> int:
    return code if is_float(code) else UINT64 if code in (UINT8, UINT32, UINT64) else INT64


def _reduction(fold: int) -> Callable[..., Array]:
    def reduce(a: Array, axis: int | None = None) -> Array:
        x = a if a.shape else a.reshape(1)
        wide = _total_type(x._code) if fold == _SUM else INT32 if x._code in (BOOL, UINT8) else x._code
        result = _core.reduce(fold, term_as(wide, x._term), None if axis is None else _axis_of(x, axis))
        return Array(term_as(x._code, result) if fold in (_MIN, _MAX) else result, x._pending + 1)

    return reduce


_sum = _reduction(_SUM)


def _dot(a: Any, b: Any) -> Array:
    if hasattr(a, "tocsr") or isinstance(a, SparseMatrix):
        return on_device(a, b).__matmul__(b)
    if hasattr(b, "tocsr"):
        return on_device(b.T, a).__matmul__(a)
    device = _first_array(a, b).device
    a, b = array(a, device=device), array(b, device=device)
    if not a.shape or not b.shape:
        return a * b  # type: ignore[no-any-return]
    if max(a.ndim, b.ndim) > 2 or a.shape[-1] != b.shape[0]:
        raise _core.InputError(f"cannot multiply the shapes {a.shape} and {b.shape}")
    return _sum(a * b, -1) if b.ndim == 1 else _sum(a[..., None] * b, -2)


def _concatenate(arrays: Sequence[Any], axis: int = 0) -> Array:
    device = _first_array(*arrays).device
    parts = [array(x, device=device) if not isinstance(x, Array) else x for x in arrays]
    axis = _axis_of(parts[0], axis)
    if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}) > 1:
        raise _core.InputError(f"cannot concatenate the shapes {[x.shape for x in parts]}")
    shape = list(parts[0].shape)
    shape[axis] = sum(x.shape[axis] for x in parts)
    whole = full(shape, 0, np.result_type(*(x.dtype for x in parts)), device=device)
    first = 0
    for x in parts:
        whole[(slice(None),) * axis + (slice(first, first + x.shape[axis]),)] = x
        first += x.shape[axis]
    return whole


def _hstack(tup: Sequence[Any]) -> Array:
    parts = [x.reshape(x.shape or 1) if isinstance(x, Array) else np.atleast_1d(x) for x in tup]
    return _concatenate(parts, min(parts[0].ndim - 1, 1))


def _diff(a: Array, n: int = 1, axis: int = -1) -> Array:
    before = (slice(None),) * _axis_of(a, axis)
    for _ in range(n):
        a = a[(*before, slice(1, None))] - a[(*before, slice(-1))]
    return a


def _like(a: Array, fill_value: float, dtype: Any = None) -> Array:
    return full(a.shape, fill_value, dtype or a.dtype, device=a.device)


def _sorted(a: Array) -> Array:
    if a.ndim != 1 or current.get():
        return on_the_host(np.sort, (a,), {})  # type: ignore[no-any-return]
    return Array(_core.sort(term_as(INT32 if a._code in (BOOL, UINT8) else a._code, a._term))).astype(a.dtype)


def _running_sum(a: Array) -> Array:
    if current.get():
        return on_the_host(np.cumsum, (a,), {})  # type: ignore[no-any-return]
    return Array(_core.running_sum(term_as(_total_type(a._code), a.ravel()._term)))


def _norm(x: Array) -> Array:
    code = common_float(x._term)
    return Array(_core.norm(code, term_as(code, x.ravel()._term)))


def _elementwise(operation: Any, *operands: Any) -> Array:
    return _first_array(*operands)._apply(operation, *operands)  # type: ignore[no-any-return]


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "where": lambda condition, x, y: _elementwise(where, condition, x, y),
    "clip": lambda a, a_min=None, a_max=None: _elementwise(clipping, *bounds_of_clip(a, a_min, a_max)),
    "interp": lambda x, xp, fp: _elementwise(interpolating(xp, fp, _first_array(x, xp, fp).device), x),
    "roll": lambda a, shift, axis=None: _roll(a, shift, axis),
    "sum": _sum,
    "mean": lambda a, axis=None: _sum(a, axis) / (a.size if axis is None else a.shape[axis]),
    **dict.fromkeys(["min", "amin"], _reduction(_MIN)),
    **dict.fromkeys(["max", "amax"], _reduction(_MAX)),
    "argmin": _reduction(_ARGMIN),
    "argmax": _reduction(_ARGMAX),
    "any": lambda a, axis=None: _sum(a != 0, axis) > 0,
    "all": lambda a, axis=None: _sum(a == 0, axis) == 0,
    "dot": _dot,
    "outer": lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
    "norm": _norm,
    "reshape": lambda a, shape: a.reshape(shape),
    "ravel": Array.ravel,
    "transpose": lambda a: a.T,
    "copy": Array.copy,
    "broadcast_to": lambda x, shape: Array(broadcast(x._term, np.broadcast_shapes(shape), x.device)),
    "concatenate": _concatenate,
    "hstack": _hstack,
    "diff": _diff,
    "full_like": _like,
    **dict.fromkeys(["zeros_like", "empty_like"], lambda a, dtype=None: _like(a, 0, dtype)),
    "ones_like": lambda a, dtype=None: _like(a, 1, dtype),
    "sort": _sorted,
    "cumsum": _running_sum,
}
_signature = cache(inspect.signature)


def on_the_host(function: Any, given: Sequence[Any], named: dict[str, Any]) -> Any:
    def copied(x: Any) -> Any:
        if isinstance(x, list | tuple):
            return type(x)(map(copied, x))
        if isinstance(x, Array) and current.get() and x._term.is_unknown:
            raise error_here(f"this use of {function.__name__} cannot be traced", NotForWholeArraysError)
        return x.numpy() if isinstance(x, Array) else x

    if isinstance(named.get("out"), Array | tuple) and named["out"]:
        raise TypeError(f"{function.__name__} cannot take `out` with an Array; assign its result")
    return function(*copied(given), **{name: copied(x) for name, x in named.items()})


def call(function: Any, given: Sequence[Any], named: dict[str, Any]) -> Any:
    """Whatever has no version for devices runs on copies."""
    name = function.__name__
    if name in ("shape", "ndim", "size") and len(given) == 1:
        return getattr(given[0], name)
    if name in FUNCTIONS:
        try:
            _signature(FUNCTIONS[name]).bind(*given, **named)
        except TypeError:
            return on_the_host(function, given, named)
        if name == "roll" or not isinstance(named.get("axis", given[1] if len(given) > 1 else 0), tuple):
            return FUNCTIONS[name](*given, **named)
    return on_the_host(function, given, named)
