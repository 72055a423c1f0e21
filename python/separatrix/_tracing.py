"""What is known while a user's function is being called with symbols."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, TypeVar

from . import _core

T = TypeVar("T")


class TracingError(TypeError):
    """A function did something with a traced value that needs its number, which is not known yet."""

    __module__ = "separatrix"


class NotForWholeArraysError(TracingError):
    """The same function may yet work on a vector of separate values."""


@dataclass
class Trace:
    device: _core.Device
    #: The precision of the states, which floats from the host take too.
    precision: int | None = None
    #: Each traced value is one number for each member, and not a whole array.
    is_per_member: bool = False
    #: The function is written for single numbers, so `+=` must not change what other names hold.
    has_single_numbers: bool = False
    #: The name of a swept argument that is as long as the state, and that length.
    doubtful: tuple[str, int] | None = None
    #: How many more single elements of whole arrays may be read or written.
    elements_left: float = float("inf")
    #: Sparse matrices that are on the device already, by the identity of SciPy's.
    matrices: dict[int, tuple[Any, Any]] = field(default_factory=dict)

    def call(self, function: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        token = current.set(self)
        try:
            return function(*arguments, **keywords)
        except ValueError as problem:
            # NumPy wraps what an assignment to an element raises.
            if isinstance(problem.__cause__, TracingError):
                raise problem.__cause__ from None
            raise
        finally:
            current.reset(token)


current: ContextVar[Trace | None] = ContextVar("trace", default=None)

BRANCH = (
    "a traced value is not known yet, so `if`, `while`, `and`, `or`, `min` and `max` cannot test it. Use "
    "np.where(condition, a, b), `&`, `|`, np.minimum, np.maximum, or separatrix.loop"
)
NUMBER = (
    "a traced value is not known yet, so it cannot become a plain number. Use np.sin and the like, not "
    "math.sin, and collect results in a list or in np.zeros_like(y), not in np.zeros(n)"
)


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def error_here(problem: str, kind: type[TracingError] = TracingError) -> TracingError:
    """With the user's line that led here."""
    frame = sys._getframe(1)
    while frame.f_back and _package_of(frame) in ("separatrix", "numpy", "scipy"):
        frame = frame.f_back
    file = frame.f_code.co_filename
    line = linecache.getline(file, frame.f_lineno, frame.f_globals).strip()
    return kind(f"{file}:{frame.f_lineno}: {problem}" + (f"\n    {line}" if line else ""))


def is_asked_by_a_sparse_matrix() -> bool:
    """For `__array__`. SciPy leaves `A @ x` to x only if NumPy makes a single object of it."""
    frame = sys._getframe(2)
    module = str(frame.f_globals.get("__name__", ""))
    return module.startswith("scipy.sparse") and "mul" in frame.f_code.co_name
