"""Arrays on a device."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core, _dlpack
from ._core import Term
from ._members import apply_to_members, member_function, member_ufunc, operand_of
from ._operations import Operand, Operation, term_as
from ._operators import Traced, operation_for
from ._tracing import BRANCH, NUMBER, NotForWholeArraysError, current, error_here, is_asked_by_a_sparse_matrix
from ._types import DTYPES, INT64, DeviceLike, code_of, device_of, download, upload

Shape = tuple[int, ...]

# A longer calculation is run at once, so that a loop in Python does not build one without end.
_MOST_PENDING = 200


@dataclass
class _View:
    """How an array follows the one that it is part of."""

    base: Array
    read: Callable[[Array], Array]
    #: Gives the base's next values, from the view's.
    write: Callable[[Array], Array]
    seen: int


def _in_place(operation: Callable[[Any, Any], Any]) -> Callable[[Array, Any], Array]:
    def update(x: Array, other: Any) -> Array:
        result: Array = operation(x, other)
        trace = current.get()
        if not x.shape or (trace and trace.has_single_numbers):
            return result
        if not np.can_cast(result.dtype, x.dtype, "same_kind"):
            raise TypeError(f"a result of {result.dtype} cannot be kept in an array of {x.dtype}")
        return x._assign(result)

    return update


class Array(Traced):
    """Numbers on a device, with NumPy's operators and functions, and up to three axes.

    A calculation is recorded, and runs as one kernel when its values are needed.
    """

    __module__ = "separatrix"
    __slots__ = ("_recorded", "_buffer", "_code", "_shape", "_pending", "_view", "_assignments")

    def __init__(self, term: Term, pending: int = 0) -> None:
        """Not for users: see `array`, `full`, `linspace`, `indices` and `from_dlpack`."""
        self._recorded: Term | None = term
        self._buffer: _core.Buffer | None = None
        self._code = term.type
        self._shape = term.shape
        self._pending = pending
        self._view: _View | None = None
        self._assignments = 0

    @staticmethod
    def _stored(buffer: _core.Buffer, code: int, has_axes: bool = True) -> Array:
        made = Array(buffer.read())
        made._recorded, made._buffer, made._code = None, buffer, code
        made._shape = made._shape if has_axes else ()
        return made

    def _viewed(self, read: Callable[[Array], Array], write: Callable[[Array], Array]) -> Array:
        view = read(self)
        if view.shape and self.shape:
            view._view = _View(self, read, write, self._follow_base())
        return view

    def _follow_base(self) -> int:
        """Returns a number that changes with the values."""
        view = self._view
        if view is None:
            # Another library may have written to it.
            self._assignments += self._buffer is not None and self._buffer.is_shared
            return self._assignments
        version = view.base._follow_base()
        if version != view.seen:
            self._recorded, self._buffer, view.seen = view.read(view.base)._term, None, version
        return version

    @property
    def _term(self) -> Term:
        if self._view:
            self._follow_base()
        if self._recorded is not None:
            return self._recorded
        assert self._buffer is not None
        term = self._buffer.read()
        return term_as(self._code, term if self._shape else _core.gather(term, term_as(INT64, 0), False))

    def _memory(self) -> _core.Buffer:
        self._follow_base()
        if self._buffer is None:
            evaluate([self])
        assert self._buffer is not None
        return self._buffer

    def _assign(self, values: Array) -> Array:
        term = term_as(self._code, broadcast(values._term, self._shape, self.device))
        if self._view:
            self._view.base._assign(self._view.write(Array(term)))
            return self
        self._assignments += 1
        if self._buffer is not None and self._buffer.is_shared:
            self._buffer.overwrite(_core.evaluate([term])[0])
            return self
        self._recorded, self._buffer = term, None
        return self if current.get() else self.evaluate()

    def _note_written(self) -> None:
        """After a kernel has written to its memory."""
        assert self._buffer is not None
        self._assignments += 1
        if self._view:
            self._assign(Array._stored(self._buffer, self._code))

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._code]

    @property
    def device(self) -> _core.Device:
        trace = current.get()
        return self._term.device or (trace.device if trace else _core.Device.best())

    @property
    def T(self) -> Array:
        def transposed(x: Array) -> Array:
            return Array(_core.transpose(x._term), x._pending) if x.ndim > 1 else x.copy()

        return self._viewed(transposed, transposed)

    def evaluate(self) -> Array:
        """Queues the calculation, unless it has run, and keeps its values. Returns this array."""
        self._memory()
        return self

    def numpy(self) -> NDArray[Any]:
        """Waits, and copies the values to the host."""
        if current.get() and self._term.is_unknown:
            raise error_here(NUMBER, NotForWholeArraysError)
        return download([self._memory().read()], self._shape, self._code)[0, ...]

    def copy(self) -> Array:
        return Array(self._term, self._pending)

    def astype(self, dtype: DTypeLike) -> Array:
        return Array(term_as(code_of(dtype), self._term), self._pending)

    def reshape(self, *shape: Any) -> Array:
        wanted = np.broadcast_to(False, self._shape).reshape(*shape).shape
        if not self._shape or not wanted:
            return (
                self[(0,) * self.ndim] if self._shape else Array(broadcast(self._term, wanted, self.device))
            )
        own = self._shape
        return self._viewed(
            lambda x: Array(_core.reshape(x._term, wanted), x._pending),
            lambda x: Array(_core.reshape(x._term, own)),
        )

    def ravel(self) -> Array:
        return self.reshape(-1)

    def flatten(self) -> Array:
        return self.ravel().copy()

    def sum(self, *given: Any, **named: Any) -> Any:
        return np.sum(self, *given, **named)

    def mean(self, *given: Any, **named: Any) -> Any:
        return np.mean(self, *given, **named)

    def min(self, *given: Any, **named: Any) -> Any:
        return np.min(self, *given, **named)

    def max(self, *given: Any, **named: Any) -> Any:
        return np.max(self, *given, **named)

    def _apply(self, operation: Operation, *operands: Any) -> Any:
        trace = current.get()
        if trace and trace.is_per_member:
            return apply_to_members(operation, *operands)
        if not all(
            isinstance(x, Array | float | int | np.generic | np.ndarray | list | tuple) for x in operands
        ):
            return NotImplemented
        terms = [self._operand(x) for x in operands]
        shape = np.broadcast_shapes(*(x.shape for x in terms if isinstance(x, Term)))
        result = Array(
            operation(*(_core.broadcast(x, shape) if isinstance(x, Term) and x.shape else x for x in terms)),
            1 + sum(x._pending for x in operands if isinstance(x, Array)),
        )
        return result.evaluate() if result._pending > _MOST_PENDING and not trace else result

    def _operand(self, x: Any) -> Operand:
        plain = operand_of(x)
        return array(x, device=self.device)._term if plain is None else plain

    def __array_ufunc__(
        self, ufunc: Any, method: str, *operands: Any, out: Any = None, **options: Any
    ) -> Any:
        trace = current.get()
        if trace and trace.is_per_member:
            return member_ufunc(ufunc, method, *operands, out=out, **options)
        if method != "__call__" or options:
            return _functions.on_the_host(getattr(ufunc, method), operands, {**options, "out": out})
        if ufunc is np.matmul:
            result = _functions.FUNCTIONS["dot"](*operands)
        else:
            result = self._apply(operation_for(ufunc), *operands)
        if out is not None:
            out[0][...] = result
        return result if out is None else out[0]

    def __array_function__(self, function: Any, types: Any, given: Any, named: Any) -> Any:
        trace = current.get()
        if trace and trace.is_per_member:
            return member_function(function, given, named)
        return _functions.call(function, given, named)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        if is_asked_by_a_sparse_matrix():
            return np.empty((), object)
        if copy is False:
            raise ValueError("an Array reaches the host only as a copy; see np.from_dlpack")
        return self.numpy().astype(dtype or self.dtype, copy=False)

    def __matmul__(self, other: Any) -> Array:
        return _functions.FUNCTIONS["dot"](self, other)

    def __rmatmul__(self, other: Any) -> Array:
        return _functions.FUNCTIONS["dot"](other, self)

    dot = __matmul__

    __iadd__, __isub__, __imul__ = map(_in_place, [operator.add, operator.sub, operator.mul])
    __itruediv__, __ifloordiv__, __imod__ = map(
        _in_place, [operator.truediv, operator.floordiv, operator.mod]
    )
    __iand__, __ior__, __ixor__ = map(_in_place, [operator.and_, operator.or_, operator.xor])
    __ipow__, __ilshift__, __irshift__ = map(_in_place, [operator.pow, operator.lshift, operator.rshift])

    def __getitem__(self, index: Any) -> Array:
        if _indexing.is_advanced(index):
            return _indexing.gathered(self, index)
        return self._viewed(
            lambda x: _indexing.sliced(x, index), lambda x: _indexing.with_values(self, index, x)
        )

    def __setitem__(self, index: Any, values: Any) -> None:
        self._assign(_indexing.with_values(self, index, values))

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array with no axes has no length")
        return self._shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[i] for i in range(len(self)))

    def _item(self, problem: str) -> Any:
        if current.get() and (self._term.is_unknown or self.size != 1):
            raise error_here(problem)
        if self.size != 1:
            raise _core.InputError(f"an array of shape {self._shape} is not one value; see np.any and np.all")
        return self.numpy().item()

    def __bool__(self) -> bool:
        return bool(self._item(BRANCH))

    def __float__(self) -> float:
        return float(self._item(NUMBER))

    def __int__(self) -> int:
        return int(self._item(NUMBER))

    def __format__(self, spec: str) -> str:
        return format(self._item(NUMBER), spec) if spec else repr(self)

    def __repr__(self) -> str:
        if current.get() and self._term.is_unknown:
            return f"<traced array of shape {self._shape}>"
        if self.size > 1000:
            return f"Array(shape={self._shape}, dtype={self.dtype}, device='{self.device.name}')"
        values = np.array2string(self.numpy(), separator=", ", prefix="Array(")
        return f"Array({values}, dtype={self.dtype}, device='{self.device.name}')"

    def __reduce__(self) -> tuple[Any, ...]:
        return array, (self.numpy(),)

    def __copy__(self, memo: Any = None) -> Array:
        return self.copy()

    __deepcopy__ = __copy__

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.address_of(self.device)

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> object:
        """Lends the memory. It keeps these values if this array is later assigned to."""
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            if copy is False or tuple(dl_device) != _dlpack.HOST:
                raise BufferError(f"the array is on {self.device.name}, and cannot be lent on {dl_device}")
            return self.numpy().__dlpack__()
        lent = Array(_core.spread(self._term, self.device, self._shape)) if copy else self
        return _dlpack.lend(lent._memory(), self.device, self._code, self.ndim, stream, max_version)


def evaluate(arrays: Sequence[Array]) -> None:
    """Runs them together."""
    pending = [x for x in arrays if x._buffer is None]
    terms = [x._term if x._term.device else _core.spread(x._term, x.device, ()) for x in pending]
    for x, buffer in zip(pending, _core.evaluate(terms) if terms else [], strict=True):
        x._recorded, x._buffer, x._pending = None, buffer, 0


def broadcast(term: Term, shape: Shape, device: _core.Device) -> Term:
    if term.shape == shape:
        return term
    if not shape:
        raise _core.InputError(f"values of shape {term.shape} do not fit in one element")
    return _core.broadcast(term, shape) if term.shape else _core.spread(term, device, shape)


def place_of(device: DeviceLike) -> _core.Device:
    trace = current.get()
    return trace.device if trace and device is None else device_of(device)


def array(values: ArrayLike, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Array:
    """Copies values to a device, by default the best. An Array stays on its own unless another is named."""
    if isinstance(values, Array) and (device is None or device_of(device) == values.device):
        return values.astype(dtype or values.dtype)
    host = np.asarray(values, dtype)
    trace = current.get()
    if trace and trace.precision is not None and dtype is None and host.dtype.kind == "f":
        host = host.astype(DTYPES[trace.precision], copy=False)
    host = host.astype(host.dtype.newbyteorder("="), copy=False)
    return Array._stored(upload(place_of(device), host), code_of(host.dtype), host.ndim > 0)


# These need Array.
from . import _functions, _indexing  # noqa: E402
