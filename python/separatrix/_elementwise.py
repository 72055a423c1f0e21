"""Functions of one element, with loops."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np

from . import _core
from ._array import Array, array, broadcast, evaluate
from ._members import Scalar, operand_of
from ._operations import common, term_as
from ._tracing import Trace, current, error_here
from ._types import BOOL, DTYPES, FLOAT32, FLOAT64, DeviceLike, device_of, is_float


def _term_of(x: Any, code: int | None = None) -> _core.Term:
    operand = operand_of(x)
    if operand is None:
        raise error_here(f"expected a number or a traced value, but found {x!r}")
    return term_as(common(operand) if code is None else code, operand)


def loop(
    initial: Sequence[Any], condition: Callable[..., Any], body: Callable[..., Sequence[Any]]
) -> tuple[Any, ...]:
    """`while condition(*values): values = body(*values)`, for each element. It must be written to end.

    The values keep the types that they start with, so start a float at 0.0.
    """
    arrays = [x for x in initial if isinstance(x, Array)]
    trace = current.get() or Trace(
        arrays[0].device if arrays else _core.Device.best(), has_single_numbers=True
    )
    wrap: Callable[[_core.Term], Any] = Scalar if trace.is_per_member else Array
    start = [
        _term_of(x, FLOAT32 if type(x) is float and trace.precision == FLOAT32 else None) for x in initial
    ]
    carried = [_core.placeholder(x.type) for x in start]
    goes_on = _term_of(trace.call(condition, *map(wrap, carried)), BOOL)
    results = trace.call(body, *map(wrap, carried))
    if not isinstance(results, list | tuple) or len(results) != len(start):
        raise error_here(f"the body of the loop must return a tuple of {len(start)} values")
    for k, (before, after) in enumerate(zip(start, results, strict=True)):
        if is_float(_term_of(after).type) and not is_float(before.type):
            raise error_here(f"value {k} of the loop starts as {DTYPES[before.type]}, but becomes a float")
    updates = [_term_of(after, before.type) for before, after in zip(start, results, strict=True)]
    return tuple(map(wrap, _core.loop(start, carried, goes_on, updates)))


Function = Callable[..., Any]


@overload
def elementwise(function: Function, /) -> Function: ...
@overload
def elementwise(*, device: DeviceLike = None) -> Callable[[Function], Function]: ...
def elementwise(function: Function | None = None, /, *, device: DeviceLike = None) -> Any:
    """Makes one kernel of a function of single numbers, which returns one or a tuple. See `loop`.

    Arrays among the positional arguments are broadcast together. The results are Arrays if one of them is,
    and NumPy's otherwise.
    """
    if function is None:
        return functools.partial(elementwise, device=device)

    @functools.wraps(function)
    def on_arrays(*arguments: Any, **keywords: Any) -> Any:
        if current.get():
            return function(*arguments, **keywords)
        first = next((x for x in arguments if isinstance(x, Array)), None)
        place = device_of(device if device is not None or first is None else first.device)
        given = [array(x, device=place) if isinstance(x, Array | np.ndarray | list) else x for x in arguments]
        arrays = [x for x in given if isinstance(x, Array)]
        shape = np.broadcast_shapes(*(x.shape for x in arrays))
        floats = {x._code for x in arrays if is_float(x._code)}
        trace = Trace(place, FLOAT32 if floats == {FLOAT32} else FLOAT64, has_single_numbers=True)
        spread = [Array(broadcast(x._term, shape, place)) if isinstance(x, Array) else x for x in given]
        returned = trace.call(function, *spread, **keywords)

        terms = [_term_of(x) for x in (returned if isinstance(returned, tuple) else [returned])]
        results = [Array(broadcast(term, shape or (1,), place)) for term in terms]
        evaluate(results)
        values = [
            (x.numpy() if first is None else x).reshape(shape) if not shape or first is None else x
            for x in results
        ]
        return tuple(values) if isinstance(returned, tuple) else values[0]

    return on_arrays
