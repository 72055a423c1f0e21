"""What the functions of an ensemble compute with: one value for each member, and small arrays of those."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._operations import UFUNCS, Operand, Operation, common_float, maximum, minimum, term_as, where
from ._operators import Traced, operation_for
from ._tracing import BRANCH, NUMBER, current, error_here, is_asked_by_a_sparse_matrix


def operand_of(x: Any) -> Operand | None:
    if isinstance(x, float | int):
        return x
    term = getattr(x, "_term", None) if isinstance(x, Traced) else None
    if term is not None:
        return term  # type: ignore[no-any-return]
    if isinstance(x, np.number | np.bool_) or (isinstance(x, np.ndarray) and x.ndim == 0):
        return operand_of(x.item())
    if isinstance(x, complex):
        raise error_here("complex numbers cannot be traced; keep real and imaginary parts apart")
    return None


def interpolating(xp: Any, fp: Any, device: _core.Device) -> Operation:
    xs, ys = (np.ascontiguousarray(each, float) for each in (xp, fp))
    return lambda x: _core.interpolate(common_float(x), device, xs, ys, term_as(common_float(x), x))


def clipping(x: Operand, low: Operand, high: Operand) -> _core.Term:
    return minimum(maximum(x, low), high)


def bounds_of_clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    return a, a if low is None else low, np.inf if high is None else high


def _items_of(x: Any) -> Any:
    """With every Vector in it replaced by its array of objects."""
    if isinstance(x, list | tuple):
        return type(x)(_items_of(each) for each in x)
    return x.items if isinstance(x, Vector) else x


def _objects(x: Any) -> NDArray[Any]:
    if isinstance(x, Traced) and not isinstance(x, Vector):
        boxed = np.empty((), object)
        boxed[()] = Scalar(x._term)  # type: ignore[attr-defined]
        return boxed
    return np.asarray(_items_of(x), object)


def _wrapped(result: Any) -> Any:
    if isinstance(result, list | tuple):
        return type(result)(_wrapped(each) for each in result)
    if isinstance(result, np.ndarray) and result.dtype == object:
        return Vector(result) if result.ndim > 0 else result[()]
    return result


def _on_elements(operation: Operation, count: int) -> Any:
    def apply(*elements: Any) -> Any:
        result = apply_to_members(operation, *elements)
        if result is NotImplemented:
            raise error_here(f"a traced value cannot be combined with all of {elements}")
        return result

    return np.frompyfunc(apply, count, 1)


def _require_no_doubt(operands: tuple[Any, ...], arrays: list[NDArray[Any]]) -> None:
    trace = current.get()
    if trace is None or trace.doubtful is None:
        return
    name, length = trace.doubtful
    if any(isinstance(x, Scalar) and x._term.shape for x in operands) and any(
        x.shape[-1:] == (length,) for x in arrays
    ):
        raise error_here(doubt_about(name))


def doubt_about(name: str) -> str:
    return (
        f"{name} is as long as the state, so it may be a value for each state, or a sweep. Pass "
        f"separatrix.fixed({name}) for the first, or separatrix.sweep({name}) for the second"
    )


def apply_to_members(operation: Operation, *operands: Any) -> Any:
    terms = [operand_of(x) for x in operands]
    if all(term is not None for term in terms):
        return Scalar(operation(*terms))
    if not all(
        term is not None or isinstance(x, Vector | np.ndarray | list | tuple)
        for term, x in zip(terms, operands, strict=True)
    ):
        return NotImplemented
    arrays = [_objects(x) for x in operands]
    _require_no_doubt(operands, arrays)
    return _wrapped(_on_elements(operation, len(arrays))(*arrays))


def _folding(name: str) -> Callable[..., Any]:
    return lambda x, axis=None: _wrapped(
        _on_elements(UFUNCS[name], 2).reduce(_flat_unless(x, axis), axis or 0)
    )


def _flat_unless(x: Any, axis: int | None) -> NDArray[Any]:
    return _objects(x).ravel() if axis is None else _objects(x)


def _interpolate(x: Any, xp: Any, fp: Any) -> Any:
    trace = current.get()
    assert trace is not None
    return apply_to_members(interpolating(xp, fp, trace.device), x)


# NumPy's own versions of these would test the values. The rest work on arrays of objects as they are.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": lambda condition, a, b: apply_to_members(where, condition, a, b),
    "clip": lambda *given, **named: apply_to_members(clipping, *bounds_of_clip(*given, **named)),
    "interp": _interpolate,
    **dict.fromkeys(["max", "amax"], _folding("maximum")),
    **dict.fromkeys(["min", "amin"], _folding("minimum")),
    "any": _folding("logical_or"),
    "all": _folding("logical_and"),
}


def member_ufunc(ufunc: Any, method: str, *operands: Any, out: Any = None, **options: Any) -> Any:
    if ufunc is np.matmul:
        result = _wrapped(np.matmul(*map(_objects, operands)))
    elif method == "__call__" and not options:
        result = apply_to_members(operation_for(ufunc), *operands)
    else:
        each = _on_elements(operation_for(ufunc), ufunc.nin)
        result = _wrapped(getattr(each, method)(*map(_objects, operands), **options))
    if out is None:
        return result
    if _items_of(out[0]).dtype != object:
        raise error_here(NUMBER)
    out[0][...] = _items_of(result)
    return out[0]


def member_function(function: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
    if function.__name__ in _FUNCTIONS:
        return _FUNCTIONS[function.__name__](*given, **named)

    def hidden(x: Any) -> Any:
        if isinstance(x, list | tuple):
            return type(x)(hidden(each) for each in x)
        return _objects(x) if isinstance(x, Traced) else x

    if np.dtype(named.get("dtype") or object).kind == "f":
        named = {**named, "dtype": object}
    return _wrapped(function(*hidden(given), **{name: hidden(x) for name, x in named.items()}))


class _PerMember(Traced):
    __slots__ = ()

    def _apply(self, operation: Operation, *operands: Any) -> Any:
        return apply_to_members(operation, *operands)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        return member_ufunc(ufunc, method, *operands, **options)

    def __array_function__(self, function: Any, types: Any, given: Any, named: Any) -> Any:
        return member_function(function, given, named)

    def __bool__(self) -> NoReturn:
        raise error_here(BRANCH)

    def __float__(self) -> NoReturn:
        raise error_here(NUMBER)

    __int__ = __float__


class Scalar(_PerMember):
    """One number for each member."""

    __slots__ = ("_term",)

    def __init__(self, term: _core.Term) -> None:
        self._term = term

    def _apply(self, operation: Operation, *operands: Any) -> Any:
        if len(operands) == 2:
            a, b = operands
            # Most of a small solve's time would otherwise go here.
            a = a._term if type(a) is Scalar else a
            b = b._term if type(b) is Scalar else b
            if type(a) in _PLAIN and type(b) in _PLAIN:
                return Scalar(operation(a, b))
        return apply_to_members(operation, *operands)

    def __getattr__(self, name: str) -> Any:
        # On an array of objects, NumPy looks for a method with the function's name.
        if name in UFUNCS:
            return functools.partial(apply_to_members, UFUNCS[name], self)
        raise AttributeError(f"a traced number has no attribute '{name}'")

    def __repr__(self) -> str:
        return "<traced number>"


_PLAIN = (_core.Term, float, int)


class Vector(_PerMember):
    """Stands for a NumPy array, of which each member has its own."""

    __slots__ = ("items",)

    def __init__(self, items: NDArray[Any]) -> None:
        self.items = items

    @staticmethod
    def of(terms: list[_core.Term]) -> Vector:
        return Vector(np.fromiter(map(Scalar, terms), object, len(terms)))

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        if is_asked_by_a_sparse_matrix():
            return np.empty((), object)
        if dtype is not None and np.dtype(dtype) != object:
            raise error_here(NUMBER)
        return self.items.copy() if copy else self.items

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items) if self.items.ndim == 1 else map(Vector, self.items)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, Traced):
            raise error_here("a traced value cannot choose elements; use np.where(condition, a, b)")
        return _wrapped(self.items[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, Vector):
            index, value = ..., apply_to_members(where, index, value, self)
        self.items[index] = Scalar(value._term) if hasattr(value, "_term") else _items_of(value)

    def _updated(self, result: Any) -> Vector:
        self.items[...] = _items_of(result)
        return self

    def __iadd__(self, other: Any) -> Vector:
        return self._updated(self + other)

    def __isub__(self, other: Any) -> Vector:
        return self._updated(self - other)

    def __imul__(self, other: Any) -> Vector:
        return self._updated(self * other)

    def __itruediv__(self, other: Any) -> Vector:
        return self._updated(self / other)

    def __matmul__(self, other: Any) -> Any:
        return other.T @ self if hasattr(other, "tocsr") else np.matmul(self, other)

    def __rmatmul__(self, matrix: Any) -> Any:
        if not hasattr(matrix, "tocsr"):
            return np.matmul(matrix, self)
        if self.items.shape != matrix.shape[1:]:
            raise _core.InputError(f"A @ y: the matrix is {matrix.shape}, but y is {self.items.shape}")
        rows = matrix.tocsr()
        sums = np.zeros(rows.shape[0], object)
        for row, (first, end) in enumerate(zip(rows.indptr, rows.indptr[1:], strict=False)):
            sums[row] = sum(self.items[rows.indices[k]] * rows.data[k].item() for k in range(first, end))
        return Vector(sums)

    def __getattr__(self, name: str) -> Any:
        if name in _FUNCTIONS:
            return functools.partial(_FUNCTIONS[name], self)
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "astype":
            return lambda dtype, **_: self * 1.0
        found = getattr(self.items, name)
        if not callable(found):
            return _wrapped(found)
        return lambda *given, **named: _wrapped(found(*_items_of(given), **named))

    def __repr__(self) -> str:
        return f"<traced array of shape {self.items.shape}>"


def terms_of(result: Any, code: int, count: int, what: str) -> list[_core.Term]:
    """What a function returned, as `count` terms of a type."""
    if not isinstance(result, list | tuple):
        result = _objects(result).ravel()
    values = [
        operand_of(x.items.item() if isinstance(x, Vector) and x.items.size == 1 else x) for x in result
    ]
    if len(values) != count or any(x is None for x in values):
        wanted = "one number" if count == 1 else f"{count} numbers, one for each state"
        raise _core.InputError(f"{what} must return {wanted}, but returned {list(result)}")
    return [term_as(code, x) for x in values if x is not None]
