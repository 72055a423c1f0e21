"""Sums and their kin, along axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._array import Array
from .._complex import Complex
from .._core import ElementType, Reduction, Term
from .._members import Vector, object_array
from .._operations import UFUNCS, float_type, term_as
from .._registry import FUNCTIONS, implements
from .._tracing import NotForWholeArraysError, current_trace, error_here, unsupported
from .._types import BOOL, INT32, UINT8
from .elementwise import skip_unit_factor, skip_zero_term
from .pairs import is_formula
from .shapes import along, axis_of
from .values import Selected, as_array, as_result, complex_of, converted, lifted

_IDENTITIES = {"add": 0, "multiply": 1, "logical_or": False, "logical_and": True}
_ON_THE_DEVICE = {"add": Reduction.sum, "minimum": Reduction.min, "maximum": Reduction.max}
# A whole array is folded a slice at a time only along an axis as short as this.
_LONGEST_FOLD = 64


def comparable_type(element_type: ElementType) -> ElementType:
    """Kernels compare neither masks nor bytes."""
    return INT32 if element_type in (BOOL, UINT8) else element_type


def note_reduction(x: Any) -> None:
    trace = current_trace.get()
    if trace and trace.array_uses is not None and isinstance(x, Vector):
        items = [x.formula, *x.operands.terms()] if is_formula(x) else x.items.flat
        trace.array_uses += [(item, None) for item in items if type(item) is Term]


def _in_working_type(name: str, x: Any, dtype: Any) -> Any:
    """Masks and short integers are counted and summed as long integers."""
    if dtype is None:
        dtype = getattr(np, name).reduce(np.ones(1, x.dtype)).dtype
    return x if x.dtype == dtype else converted(x, dtype)


def _fold_items(name: str, x: Vector, axis: int) -> Vector:
    operation = UFUNCS[name]
    plain = getattr(np, name)
    shortcut = {"add": skip_zero_term, "multiply": skip_unit_factor}.get(name)

    def combine(a: Any, b: Any) -> Any:
        if type(a) is not Term and type(b) is not Term:
            return plain(x.dtype.type(a), x.dtype.type(b)).item()
        result = shortcut(a, b) if shortcut else None
        return operation(a, b) if result is None else result

    return Vector(object_array(np.frompyfunc(combine, 2, 1).reduce(x.items, axis)), x._type)


def _reduce_array(name: str, x: Array, axis: int | None) -> Array:
    if name in ("logical_or", "logical_and"):
        exceptions = _reduce_array("add", converted(x if name == "logical_or" else ~x, np.int64), axis)
        return exceptions > 0 if name == "logical_or" else exceptions == 0
    result = _core.reduce(_ON_THE_DEVICE[name], term_as(comparable_type(x._type), x._term), axis)
    return Array(term_as(x._type, result), x._pending + 1)


def _reduce_axis(name: str, x: Any, axis: int) -> Any:
    if x.shape[axis] == 0:
        if name not in _IDENTITIES:
            raise _core.InputError(f"{name}: the array is empty")
        return lifted(np.full(x.shape[:axis] + x.shape[axis + 1 :], _IDENTITIES[name], x.dtype), x.real)
    if isinstance(x, Complex) and name == "add":
        return lifted(complex_of(_reduce_axis(name, x.real, axis), _reduce_axis(name, x.imag, axis)))
    if is_formula(x) and name == "add":
        return x.sums(axis)
    if isinstance(x, Vector):
        return _fold_items(name, x, axis)
    if not isinstance(x, Complex) and name in (*_ON_THE_DEVICE, "logical_or", "logical_and"):
        return _reduce_array(name, x, axis)
    return lifted(functools.reduce(getattr(np, name), _slices(name, x, axis))).copy()


def _slices(name: str, x: Any, axis: int) -> list[Any]:
    if isinstance(x, Array) and (x.shape[axis] > _LONGEST_FOLD or not current_trace.get()):
        raise error_here(
            f"reducing or accumulating by np.{name} cannot be traced along an axis of over {_LONGEST_FOLD} "
            "elements. That rules out such functions as prod, nanmax and cumsum, but not sum, mean, min, "
            "max, any or all. A running sum is a product with a triangular matrix",
            NotForWholeArraysError,
        )
    return [along(x, axis, k) for k in range(x.shape[axis])]


def reduced(
    name: str,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """`np.<name>.reduce`, but over all axes by default."""
    if isinstance(a, Selected):
        a, axis, where = a.values, None, a.mask
    x = _in_working_type(name, lifted(a), dtype)
    if where is not True:
        neutral = {**_IDENTITIES, "minimum": math.inf, "maximum": -math.inf}.get(name)
        if neutral is None or (x.dtype.kind != "f" and name not in _IDENTITIES):
            raise unsupported(f"{name} over the integers that a mask chose")
        x = np.where(where, x, x.dtype.type(neutral))
    note_reduction(x.real)
    axes = range(x.ndim) if axis is None else sorted(axis_of(x, each) for each in np.atleast_1d(axis))
    kept_shape = tuple(1 if each in axes else extent for each, extent in enumerate(x.shape))
    if (
        axis is None
        and isinstance(x, Array)
        and not isinstance(x, Complex)
        and x.shape
        and name in _ON_THE_DEVICE
    ):
        x = _reduce_array(name, x, None)
    elif axis is None and not (is_formula(x) and name == "add"):
        x = _reduce_axis(name, x.ravel(), 0)
    else:
        for each in reversed(axes):
            x = _reduce_axis(name, x, each)
    result = x.reshape(kept_shape) if keepdims else as_result(x)
    return result if initial is None else getattr(np, name)(x.dtype.type(initial), result)


def accumulated(name: str, a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    """`np.<name>.accumulate`, but of the flattened array by default."""
    x = _in_working_type(name, lifted(a), dtype)
    note_reduction(x.real)
    if axis is None:
        x, axis = x.ravel(), 0
    axis = axis_of(x, axis)
    if isinstance(x, Complex) and name == "add":
        return complex_of(accumulated(name, x.real, axis), accumulated(name, x.imag, axis))
    # A scan launches its kernels at once, so it cannot be part of a traced function.
    if isinstance(x, Array) and name == "add" and x.ndim == 1 and not current_trace.get():
        return Array(_core.cumsum(x._term))
    partial = _slices(name, x, axis)
    for k in range(1, len(partial)):
        partial[k] = getattr(np, name)(partial[k - 1], partial[k])
    return np.stack(partial, axis) if partial else x.copy()


def _reduction(name: str) -> Callable[..., Any]:
    def reduce(
        a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Any:
        return reduced(name, a, axis, None, keepdims, initial, where)

    return reduce


@implements("numpy", "sum")
def _sum(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
    return reduced("add", a, axis, dtype, **options)


@implements("numpy", "prod")
def _prod(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
    return reduced("multiply", a, axis, dtype, **options)


def _count(a: Any, axis: Any) -> Any:
    if isinstance(a, Selected) or axis is None:
        return a.size
    return math.prod(a.shape[each] for each in np.atleast_1d(axis))


@implements("numpy", "mean")
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    a = as_array(a)
    return _sum(a, axis, dtype, keepdims=keepdims) / _count(a, axis)


@implements("numpy", "var")
def _var(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    a = as_array(a)
    deviation = a - _mean(a, axis, keepdims=axis is not None)
    return _sum(_squared_size(deviation), axis, keepdims=keepdims) / (_count(a, axis) - ddof)


@implements("numpy", "std")
def _std(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    return np.sqrt(_var(a, axis, ddof=ddof, keepdims=keepdims))


@implements("numpy", "average")
def _average(a: Any, axis: int | None = None, weights: Any = None) -> Any:
    a = as_array(a)
    if weights is None:
        return _mean(a, axis)
    weights = as_array(weights)
    if weights.shape != a.shape and axis is not None:
        weights = weights.reshape([-1 if each == axis_of(a, axis) else 1 for each in range(a.ndim)])
    return np.sum(a * weights, axis) / np.sum(weights, axis)


def _squared_size(x: Any) -> Any:
    return x.real * x.real + x.imag * x.imag if isinstance(x, Complex) else x * x


@implements("numpy.linalg", "norm")
@implements("scipy.linalg", "norm")
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = as_array(x)
    if x.dtype.kind not in "fc":
        x = converted(x, np.float64)
    is_euclidean = ord is None or ord == "fro"
    if not is_euclidean and (x.ndim if axis is None else np.size(axis)) != 1:
        raise unsupported(f"the norm {ord!r} of a matrix")
    if is_euclidean or ord == 2:
        if type(x) is Array and axis is None and not keepdims:
            return Array(_core.norm(float_type(x._term), x.ravel()._term))
        return np.sqrt(_sum(_squared_size(x), axis, keepdims=keepdims))
    if ord == 0:
        return 1.0 * _sum(x != 0, axis, keepdims=keepdims)
    if math.isinf(ord):
        return reduced("maximum" if ord > 0 else "minimum", np.abs(x), axis, keepdims=keepdims)
    return _sum(np.abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)


def _position_of_extreme(reduction: Reduction) -> Callable[..., Any]:
    def find(a: Any, axis: int | None = None) -> Any:
        x = lifted(a)
        if isinstance(x, Complex):
            raise unsupported("ordering complex numbers")
        note_reduction(x)
        if isinstance(x, Array):
            x = x if x.shape else x.reshape(1)
            term = term_as(comparable_type(x._type), x._term)
            return Array(
                _core.reduce(reduction, term, None if axis is None else axis_of(x, axis)), x._pending + 1
            )
        candidates = (
            _slices("argmin", x.ravel(), 0) if axis is None else _slices("argmin", x, axis_of(x, axis))
        )
        best = candidates[0]
        position: Any = np.zeros(best.shape, np.int64)[()]
        for k, each in enumerate(candidates[1:], 1):
            # The first NaN wins.
            is_no_better = each >= best if reduction == Reduction.argmin else each <= best
            stays = is_no_better | np.isnan(best)
            best = np.where(stays, best, each)
            position = np.where(stays, position, k)
        return position

    return find


def _without_nan(a: Any) -> Any:
    a = as_array(a)
    return np.where(np.isnan(a), 0, a)


FUNCTIONS.add(
    "numpy",
    {
        **dict.fromkeys(["min", "amin"], _reduction("minimum")),
        **dict.fromkeys(["max", "amax"], _reduction("maximum")),
        "nanmin": _reduction("fmin"),
        "nanmax": _reduction("fmax"),
        "any": _reduction("logical_or"),
        "all": _reduction("logical_and"),
        "argmin": _position_of_extreme(Reduction.argmin),
        "argmax": _position_of_extreme(Reduction.argmax),
        "cumsum": functools.partial(accumulated, "add"),
        "cumprod": functools.partial(accumulated, "multiply"),
        "count_nonzero": lambda a, axis=None: _sum(as_array(a) != 0, axis),
        "ptp": lambda a, axis=None: reduced("maximum", a, axis) - reduced("minimum", a, axis),
        "nansum": lambda a, axis=None: _sum(_without_nan(a), axis),
        "nanmean": lambda a, axis=None: _sum(_without_nan(a), axis) / _sum(~np.isnan(as_array(a)), axis),
        "trace": lambda a, offset=0: _sum(np.diagonal(as_array(a), offset), -1),
    },
)
