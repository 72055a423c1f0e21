"""Turns plain and mixed values into traced ones, and applies an operation to each element."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _core, _operations
from .._array import Array, array, device_or_default, map_arrays
from .._complex import Complex, paired
from .._core import ElementType, Term
from .._members import Number, Scalar, Vector, object_array
from .._operations import Operation, broadcast, term_as
from .._operators import Traced, TracedSequence, operand_of
from .._registry import PROTOCOLS
from .._tracing import current_trace, error_here, unsupported, warn_user
from .._types import BOOL, DTYPES, FLOAT32, FLOAT64, INT64, Shape, element_type_of, is_float
from .pairs import Pairs, as_pairs, is_formula

_PLAIN_NUMBERS = (float, int, complex, np.generic)


class Selected(TracedSequence):
    """`values[mask]` for a traced mask. Its length is not known, so it keeps every element, and the mask.

    It can be computed with, reduced, and assigned through the same mask.
    """

    def __init__(self, values: Any, mask: Traced) -> None:
        self.values = values
        self.mask = mask

    @property
    def shape(self) -> Shape:
        raise error_here(
            "a traced mask has chosen these elements, so their number is not known. They can be summed, or "
            "assigned through the same mask; otherwise use np.where(mask, a, b)"
        )

    @property
    def size(self) -> Any:
        return np.count_nonzero(self.mask)  # type: ignore[call-overload]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype  # type: ignore[no-any-return]

    def copy(self) -> Selected:
        return Selected(self.values, self.mask)

    def _is_updated_in_place(self) -> bool:
        return False

    def has_mask(self, mask: Traced) -> bool:
        return mask.shape == self.mask.shape and _core.are_same(terms_in(mask), terms_in(self.mask), False)


def is_per_member() -> bool:
    trace = current_trace.get()
    return trace is not None and trace.is_per_member


def float_precision() -> ElementType:
    """What a plain float becomes."""
    trace = current_trace.get()
    return FLOAT32 if trace and trace.precision == FLOAT32 else FLOAT64


def holds_traced(x: Any) -> bool:
    """Whether it is traced, or is a sequence or an array of objects with something traced in it."""
    if isinstance(x, Traced):
        return True
    if isinstance(x, list | tuple):
        return any(type(each) is not float and holds_traced(each) for each in x)
    return isinstance(x, np.ndarray) and x.dtype == object and any(map(holds_traced, x.flat))


def terms_in(x: Any) -> list[Term]:
    """A term for each element of a real traced value, or the one term of a whole Array."""
    if isinstance(x, Vector):
        return [term_as(x._type, item) for item in x.items.flat]
    return [x._term]


def is_complex(x: Any) -> bool:
    return isinstance(x, complex) or (hasattr(x, "dtype") and x.dtype.kind == "c")


def as_value(x: Any) -> Any:
    """A traced value, a plain number, or a NumPy array of numbers with at least one axis."""
    if isinstance(x, Traced) or type(x) in _PLAIN_NUMBERS:
        return x
    if holds_traced(x):
        return _assembled(x.tolist() if isinstance(x, np.ndarray) else x)
    if isinstance(x, np.matrix | np.ma.MaskedArray):
        raise error_here(f"a {type(x).__name__} cannot be combined with traced values; use np.asarray")
    host = np.asarray(x)
    if host.dtype == object:
        # Fractions and SymPy's numbers end here too.
        host = np.asarray(host.tolist())
        host = host.astype(float) if host.dtype == object else host
    if host.dtype.kind not in "biufc":
        raise TypeError(f"a traced value cannot be combined with {x!r}")
    return host if host.ndim > 0 else host[()]


def as_array(x: Any) -> Any:
    """Like `as_value`, but the result has NumPy's attributes."""
    value = as_value(x)
    return np.asarray(value)[()] if type(value) in _PLAIN_NUMBERS else value


def _assembled(nested: Any) -> Any:
    """np.array, of a list with traced values in it."""
    if not isinstance(nested, list | tuple):
        return nested
    if is_per_member() and all(isinstance(x, Scalar | float | int) for x in nested):
        return vector_of([x._term if isinstance(x, Scalar) else x for x in nested])
    parts = [as_array(x) for x in nested]
    if len({x.shape for x in parts}) > 1:
        raise ValueError(f"an array cannot be made of entries with the shapes {[x.shape for x in parts]}")
    return PROTOCOLS["stack"](parts)


def vector_of(items: Sequence[Term | float]) -> Vector:
    """Of the type that holds them all."""
    types = {x.type if isinstance(x, Term) else _type_of_number(x) for x in items}
    if len(types) == 1:
        element_type = types.pop()
    else:
        element_type = float_precision() if float_precision() in types else FLOAT64
        if not any(map(is_float, types)) or FLOAT64 in types:
            element_type = element_type_of(np.result_type(*(DTYPES[each] for each in types), bool))
    coerce = _coercion(element_type)
    return Vector(np.fromiter(map(coerce, items), object, len(items)), element_type)


def _type_of_number(x: float) -> ElementType:
    if isinstance(x, float):
        return float_precision()
    return BOOL if isinstance(x, bool) else INT64


def _coercion(element_type: ElementType) -> Callable[[Any], Any]:
    """Converts an item of a Vector."""
    dtype = DTYPES[element_type]

    def coerce(x: Any) -> Any:
        if type(x) is Term:
            return term_as(element_type, x)
        return float(x) if dtype.kind == "f" else np.asarray(x).astype(dtype).item()

    return coerce


def _supported_type(dtype: np.dtype[Any]) -> ElementType:
    """For constants from the host. Those of types that kernels lack are widened."""
    if dtype.kind == "f":
        return FLOAT32 if dtype.itemsize <= 4 else float_precision()
    if dtype.kind in "iu" and dtype.itemsize < 4 and dtype != np.uint8:
        return ElementType.int32
    return element_type_of(dtype.newbyteorder("="))


def lifted(x: Any, like: Any = None) -> Any:
    """x as a traced array, which is a Vector for each member or else an Array, on the device of `like`."""
    x = as_array(x)
    if isinstance(x, Complex):
        return paired(lifted(x.real, like), lifted(x.imag, like))
    if isinstance(x, Vector | Selected):
        return x
    if isinstance(x, Array) and not (is_per_member() and isinstance(like, Scalar | Vector)):
        return x
    if isinstance(x, Scalar | Array):
        return Vector(object_array(x._term), x._term.type) if is_per_member() else Array(x._term)
    if x.dtype.kind == "c":
        return paired(lifted(x.real, like), lifted(x.imag, like))
    element_type = _supported_type(x.dtype)
    if is_per_member():
        return Vector(np.asarray(x).astype(object), element_type)
    if x.ndim > _core.max_rank:
        raise unsupported(f"an array with more than {_core.max_rank} axes")
    if x.size > 0 and current_trace.get() and (x == x.flat[0]).all():
        # The same number throughout needs no memory.
        return Array(broadcast(term_as(element_type, x.flat[0].item()), x.shape, device_or_default(None)))
    return array(x, DTYPES[element_type], device=like.device if isinstance(like, Array) else None)


def lifted_together(values: Sequence[Any]) -> list[Any]:
    """As traced arrays of one kind and one type."""
    arrays = [as_array(x) for x in values]
    traced = [x for x in arrays if isinstance(x, Traced)]
    like = next((x for x in traced if not isinstance(x, Array)), traced[0] if traced else None)
    arrays = [lifted(x, like.real if isinstance(like, Complex) else like) for x in arrays]
    dtype = np.result_type(*(x.dtype for x in arrays))
    if float_precision() == FLOAT32 and all(x.dtype not in (np.float64, np.complex128) for x in arrays):
        dtype = np.dtype({"f": np.float32, "c": np.complex64}.get(dtype.kind, dtype))
    return [x if x.dtype == dtype else converted(x, dtype) for x in arrays]


def as_result(x: Any) -> Any:
    """A Vector with no axes becomes a number, as the results of NumPy's functions do."""
    if isinstance(x, Complex) and not x.shape:
        return paired(as_result(x.real), as_result(x.imag))
    return x[()] if isinstance(x, Vector) and not x.shape else x


def complex_of(real: Any, imag: Any) -> Any:
    """A new complex value from two real ones, which are broadcast."""
    real, imag = as_array(real), as_array(imag)
    if not isinstance(real, Traced) and not isinstance(imag, Traced):
        return np.vectorize(complex, [complex])(real, imag)[()]
    if isinstance(real, Selected) or isinstance(imag, Selected):
        raise unsupported("a mask on complex numbers")
    traced = [x for x in (real, imag) if isinstance(x, Traced)]
    dtype = np.float32 if all(x.dtype == np.float32 for x in traced) else DTYPES[float_precision()]
    shape = np.broadcast_shapes(real.shape, imag.shape)
    if not shape and all(isinstance(x, Scalar) for x in traced):
        return Complex(*(converted(x, dtype) if isinstance(x, Traced) else float(x) for x in (real, imag)))
    if is_formula(real) or is_formula(imag):
        return paired(_part_as_formula(real, imag, dtype), _part_as_formula(imag, real, dtype))
    parts = lifted_together([real, imag])
    return paired(*(converted(np.broadcast_to(x, shape), dtype) for x in parts))


def _part_as_formula(own: Any, other: Any, dtype: DTypeLike) -> Any:
    """One part of a complex matrix of pairs, broadcast with the other. Its sums can then stay loops."""
    shape = np.broadcast_shapes(own.shape, other.shape)
    if is_formula(own) and own.shape == shape and own.dtype == dtype:
        return own.copy()

    def write_out(given: Sequence[Any]) -> Any:
        return converted(np.broadcast_to(lifted_together(given)[0], shape), dtype)

    kind = element_type_of(dtype)
    pairs = as_pairs(lambda x, _: term_as(kind, x), [own, other], kind, float_precision(), write_out)
    return write_out([own, other]) if pairs is None else pairs


def on_each_part(function: Callable[..., Any]) -> Callable[..., Any]:
    """Extends to complex values a real function that is linear in its first argument."""

    @functools.wraps(function)
    def extended(x: Any, *args: Any, **kwargs: Any) -> Any:
        x = as_array(x)
        if not isinstance(x, Complex):
            return function(x, *args, **kwargs)
        x = lifted(x)
        return paired(function(x.real, *args, **kwargs), function(x.imag, *args, **kwargs))

    return extended


def converted(x: Any, dtype: DTypeLike) -> Any:
    """`x.astype(dtype)`, which is always a new value."""
    dtype = np.dtype(dtype)
    if dtype.kind == "O":
        return x.copy()
    if isinstance(x, Selected):
        return Selected(converted(x.values, dtype), x.mask)
    if dtype.kind == "c":
        part = np.empty(0, dtype).real.dtype
        x = x if isinstance(x, Complex) else complex_of(x, 0.0)
        return paired(*(converted(each, part) for each in (x.real, x.imag)))
    if isinstance(x, Complex):
        if dtype.kind == "b":
            return x != 0
        _warn_of_lost_imaginary_part()
        return converted(x.real, dtype)
    if not isinstance(x, Traced):
        return np.asarray(x).astype(dtype)[()]
    if current_trace.get() and dtype not in DTYPES.values():
        raise error_here(f"a traced value cannot be of {dtype}; use float64, float32, int64, int32 or bool")
    element_type = element_type_of(dtype)
    if isinstance(x, Vector):
        return Vector(object_array(np.frompyfunc(_coercion(element_type), 1, 1)(x.items)), element_type)
    if isinstance(x, Array):
        return Array(term_as(element_type, x._term), x._pending)
    return Scalar(term_as(element_type, x._term))  # type: ignore[attr-defined]


def _warn_of_lost_imaginary_part() -> None:
    warning = "Casting complex values to real discards the imaginary part"
    if trace := current_trace.get():
        trace.warnings.append(warning)
    else:
        warn_user(warning, RuntimeWarning)


def _as_python(x: Any) -> Any:
    """`x.tolist()`."""
    if isinstance(x, Array) and not x._is_symbolic():
        return x.numpy().tolist()
    if not isinstance(x, Traced):
        return x.item()
    if x.shape:
        return [_as_python(each) for each in x]  # type: ignore[attr-defined]
    x = as_result(x)
    if isinstance(x, Scalar | Array):
        return Number(x._term)
    return x if isinstance(x, Traced) else x.item()


def unlocated(x: Any) -> Any:
    """Returns `x`, and tells the solver not to end steps where the conditions within it change.

    Its comparisons, floors and table look-ups are left to the error control. They may also compare a NaN.
    """
    if isinstance(x, Complex):
        return paired(unlocated(x.real), unlocated(x.imag))
    if not holds_traced(x):
        return x
    marked = apply(_operations.unlocated, lambda value: value, [x])
    return Number(marked._term) if type(x) is Number else marked


#: Takes the items of one element. It gives the result if that needs no operation, and otherwise None.
Shortcut = Callable[..., Any]


def apply(
    operation: Operation, plain: Callable[..., Any], given: Sequence[Any], shortcut: Shortcut | None = None
) -> Any:
    """Applies an operation to each element of real values.

    `plain` is the same operation for NumPy's numbers.
    """
    operands = [as_value(x) for x in given]
    kinds = {type(x) for x in operands}
    if Selected in kinds:
        return apply_to_selected(lambda *values: apply(operation, plain, values), operands)
    if not any(issubclass(kind, Traced) for kind in kinds):
        return plain(*operands)
    has_symbols = any(issubclass(kind, Scalar) for kind in kinds)
    if Vector in kinds or Pairs in kinds or (np.ndarray in kinds and is_per_member()):
        return _map_vectors(operation, plain, operands, shortcut)
    if np.ndarray in kinds or (Array in kinds and not (has_symbols and is_per_member())):
        if len(np.broadcast_shapes(*map(np.shape, operands))) > _core.max_rank:
            raise unsupported(f"an array with more than {_core.max_rank} axes")
        widened = [
            x.astype(_widened(x.dtype), copy=False) if isinstance(x, np.ndarray) else x for x in operands
        ]
        return map_arrays(operation, widened)
    return Scalar(operation(*map(operand_of, operands)))


def _widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return DTYPES[_supported_type(dtype)]


def apply_to_selected(function: Callable[..., Any], operands: Sequence[Any]) -> Selected:
    first = next(x for x in operands if isinstance(x, Selected))
    for x in operands:
        if not (x.has_mask(first.mask) if isinstance(x, Selected) else np.shape(x) == ()):
            raise unsupported(
                "combining what a traced mask chose with anything but numbers, or its own choices,"
            )
    return Selected(function(*(x.values if isinstance(x, Selected) else x for x in operands)), first.mask)


def items_of(x: Any) -> NDArray[Any]:
    """The terms and plain numbers of a real value, as an array of objects."""
    if isinstance(x, Vector):
        return x.items
    if isinstance(x, np.ndarray):
        return x.astype(object)
    return object_array(x.item() if isinstance(x, np.generic) else operand_of(x))


def _specimen(x: Any) -> Any:
    """An operand that takes part in type promotion as x does."""
    if isinstance(x, Vector):
        return _core.placeholder(x._type)
    if isinstance(x, np.ndarray):
        if float_precision() == FLOAT32:
            # Constants from the host do not raise the precision of a system.
            return _core.placeholder(FLOAT32) if x.dtype.kind == "f" else x.dtype.type(1).item()
        return _core.placeholder(_supported_type(x.dtype))
    return operand_of(x)


def _map_vectors(
    operation: Operation, plain: Callable[..., Any], operands: Sequence[Any], shortcut: Shortcut | None
) -> Any:
    def write_out(given: Sequence[Any]) -> Any:
        return _map_items(operation, plain, given, shortcut)

    _note_combination(operands)
    if not is_per_member() or all(getattr(x, "ndim", 0) < 2 for x in operands):
        return write_out(operands)
    result_type = operation(*map(_specimen, operands)).type
    pairs = as_pairs(operation, operands, result_type, float_precision(), write_out)
    return write_out(operands) if pairs is None else pairs


def _map_items(
    operation: Operation, plain: Callable[..., Any], operands: Sequence[Any], shortcut: Shortcut | None
) -> Any:
    specimens = [_specimen(x) for x in operands]
    element_type = operation(*specimens).type
    coerce = _coercion(element_type)
    arrays = [items_of(x) for x in operands]
    # A plain number takes the type of the other operands, which is right only for the usual types.
    usual = (BOOL, INT64, float_precision())
    if any(isinstance(x, Term) and x.type not in usual for x in specimens):
        arrays = [
            _typed(x, like) if isinstance(like, Term) else x
            for x, like in zip(arrays, specimens, strict=True)
        ]

    def on_items(*items: Any) -> Any:
        if not any(type(x) is Term for x in items):
            return coerce(plain(*items))
        result = shortcut(*items) if shortcut else None
        return coerce(operation(*items) if result is None else result)

    with np.errstate(all="ignore"):
        items = np.frompyfunc(on_items, len(arrays), 1)(*arrays)
    return as_result(Vector(object_array(items), element_type))


def _typed(items: NDArray[Any], like: Term) -> NDArray[Any]:
    return object_array(np.frompyfunc(lambda x: term_as(like.type, x), 1, 1)(items))


def _note_combination(operands: Sequence[Any]) -> None:
    trace = current_trace.get()
    if trace is None or trace.array_uses is None:
        return
    shape = np.broadcast_shapes(*(getattr(x, "shape", ()) for x in operands))
    trace.array_uses += [(x._term, shape) for x in operands if isinstance(x, Scalar)]


PROTOCOLS.update(astype=converted, tolist=_as_python, complex=complex_of)
