"""NumPy's universal functions, on terms and plain numbers."""

from __future__ import annotations

import math
from collections.abc import Callable

from . import _core
from ._core import Term
from ._types import BOOL, FLOAT32, FLOAT64, INT32, INT64, UINT8, UINT32, UINT64, is_float, promoted

Operand = Term | float
Operation = Callable[..., Term]

_RANGES = {
    INT32: range(-(2**31), 2**31),
    UINT32: range(2**32),
    INT64: range(-(2**63), 2**63),
    UINT64: range(2**64),
    UINT8: range(256),
}


def common(*operands: Operand) -> int:
    """A plain number takes the type of the terms, if that is of its kind."""
    code, plain = BOOL, BOOL
    for x in operands:
        if isinstance(x, Term):
            code = promoted(code, x.type)
        elif isinstance(x, float):
            plain = FLOAT64
        elif plain == BOOL and not isinstance(x, bool):
            plain = INT64
    return plain if code == BOOL or (plain == FLOAT64 and code != FLOAT32) else code


def common_float(*operands: Operand) -> int:
    return FLOAT32 if common(*operands) == FLOAT32 else FLOAT64


def term_as(code: int, x: Operand) -> Term:
    if isinstance(x, Term):
        return x if x.type == code else _core.convert(x, code)
    if is_float(code):
        return _core.number(code, x)
    whole = int(bool(x) if code == BOOL else x)
    if whole not in _RANGES.get(code, range(2)):
        raise OverflowError(f"{x} does not fit in the type of the array")
    return _core.number(code, whole)


def _applying(name: str) -> Callable[..., Term]:
    code = _core.operation(name)

    def apply(type: int, a: Operand, b: Operand | None = None) -> Term:
        if b is None:
            return _core.unary(code, term_as(type, a))
        return _core.binary(code, term_as(type, a), term_as(type, b))

    return apply


def _of_floats(name: str) -> Operation:
    apply = _applying(name)
    return lambda *x: apply(common_float(*x), *x)


def _of_masks(name: str) -> Operation:
    apply = _applying(name)
    return lambda *x: apply(BOOL, *x)


def _of_numbers(name: str, of_masks: Operation | None = None) -> Operation:
    apply = _applying(name)

    def operation(*x: Operand) -> Term:
        code = common(*x)
        if code == BOOL and of_masks is None:
            raise TypeError(f"masks cannot {name}; use ~, ^ or astype()")
        if code == BOOL and of_masks is not None:
            return of_masks(*x)
        # Kernels have no arithmetic on bytes.
        return term_as(UINT8, apply(INT32, *x)) if code == UINT8 else apply(code, *x)

    return operation


def _of_bits(name: str, takes_masks: bool = True) -> Operation:
    operation = _of_numbers(name, _of_masks(name) if takes_masks else None)

    def checked(*x: Operand) -> Term:
        if is_float(common(*x)):
            raise TypeError("&, |, ^, ~ and shifts need masks or integers; put comparisons in brackets")
        return operation(*x)

    return checked


def _comparison(name: str) -> Operation:
    apply = _applying(name)
    return lambda a, b: apply(INT32 if (code := common(a, b)) in (BOOL, UINT8) else code, a, b)


def where(condition: Operand, a: Operand, b: Operand) -> Term:
    code = common(a, b)
    return _core.select(term_as(BOOL, condition), term_as(code, a), term_as(code, b))


both, either = _of_masks("and"), _of_masks("or")
add, subtract, multiply = _of_numbers("add", either), _of_numbers("subtract"), _of_numbers("multiply", both)
divide, quotient = _of_floats("quotient"), _of_numbers("quotient")
less, less_equal = _comparison("less"), _comparison("less_equal")
equal, not_equal = _comparison("equal"), _comparison("not_equal")
minimum, maximum = _of_numbers("min", both), _of_numbers("max", either)
negative, absolute = _of_numbers("negate"), _of_numbers("magnitude", lambda x: x)
floor, ceil, sqrt, _pow = (_of_floats(name) for name in ("floor", "ceil", "sqrt", "pow"))
_float_remainder, _integer_remainder = _of_floats("fmod"), _of_numbers("remainder")


def fmod(a: Operand, b: Operand) -> Term:
    return (_float_remainder if is_float(common(a, b)) else _integer_remainder)(a, b)


def _rounds_down(rest: Term, divisor: Operand) -> Term:
    return both(not_equal(rest, 0), not_equal(less(rest, 0), less(divisor, 0)))


def remainder(a: Operand, b: Operand) -> Term:
    rest = fmod(a, b)
    return where(_rounds_down(rest, b), add(rest, b), rest)


def floor_divide(a: Operand, b: Operand) -> Term:
    rest = fmod(a, b)
    whole = floor(add(divide(subtract(a, rest), b), 0.5)) if is_float(rest.type) else quotient(a, b)
    return subtract(whole, _rounds_down(rest, b))


def power(base: Operand, exponent: Operand) -> Term:
    code = common(base, exponent)
    if isinstance(exponent, Term):
        if not is_float(code):
            raise TypeError("an integer cannot be raised to a traced integer; use astype(float)")
    elif exponent == 0.5:
        return sqrt(base)
    elif is_float(code) and abs(exponent) <= 16 and exponent == int(exponent):
        return _core.power(term_as(code, base), int(exponent))
    elif not is_float(code):
        if exponent < 0:
            raise _core.InputError("an integer cannot be raised to a negative power; use astype(float)")
        half = power(base, exponent // 2) if exponent > 0 else term_as(code, 1)
        return multiply(multiply(half, half), base if exponent % 2 else 1)
    return _pow(base, exponent)


def _sign(x: Operand) -> Term:
    return where(less(0, x), 1, where(less(x, 0), -1, x))


def _hypot(a: Operand, b: Operand) -> Term:
    code = common_float(a, b)
    return _core.hypot(code, term_as(code, a), term_as(code, b))


def _heaviside(x: Operand, at_zero: Operand) -> Term:
    x = term_as(common_float(x, at_zero), x)
    return where(equal(x, 0), at_zero, maximum(_sign(x), 0))


def _unless_nan(choose: Operation) -> Operation:
    return lambda a, b: where(not_equal(a, a), b, where(not_equal(b, b), a, choose(a, b)))


_SAME_NAMES = "sin cos tan sinh cosh tanh exp expm1 log log1p log2 log10 erf erfc".split()
_INVERSES = "sin cos tan tan2 sinh cosh tanh".split()

UFUNCS: dict[str, Operation] = {
    **{name: _of_floats(name) for name in _SAME_NAMES},
    **{"arc" + name: _of_floats("a" + name) for name in _INVERSES},
    **{f"logical_{name}": _of_masks(name) for name in ("and", "or", "xor", "not")},
    **{f"bitwise_{name}": _of_bits(name) for name in ("and", "or", "xor")},
    "invert": _of_bits("not"),
    "left_shift": _of_bits("shift_left", False),
    "right_shift": _of_bits("shift_right", False),
    "add": add,
    "subtract": subtract,
    "multiply": multiply,
    "divide": divide,
    "floor_divide": floor_divide,
    "remainder": remainder,
    "fmod": fmod,
    "power": power,
    "float_power": lambda a, b: power(term_as(FLOAT64, a), b),
    "negative": negative,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "absolute": absolute,
    "fabs": lambda x: absolute(term_as(common_float(x), x)),
    "sign": _sign,
    "heaviside": _heaviside,
    "square": lambda x: multiply(x, x),
    "reciprocal": lambda x: divide(1, x),
    "sqrt": sqrt,
    "exp2": lambda x: _pow(2.0, x),
    "hypot": _hypot,
    "floor": floor,
    "ceil": ceil,
    "trunc": lambda x: where(less(x, 0), ceil(x), floor(x)),
    "deg2rad": lambda x: multiply(x, math.pi / 180),
    "radians": lambda x: multiply(x, math.pi / 180),
    "rad2deg": lambda x: multiply(x, 180 / math.pi),
    "degrees": lambda x: multiply(x, 180 / math.pi),
    "minimum": minimum,
    "maximum": maximum,
    "fmin": _unless_nan(minimum),
    "fmax": _unless_nan(maximum),
    "less": less,
    "less_equal": less_equal,
    "greater": lambda a, b: less(b, a),
    "greater_equal": lambda a, b: less_equal(b, a),
    "equal": equal,
    "not_equal": not_equal,
    "isnan": lambda x: not_equal(x, x),
    "isinf": lambda x: equal(absolute(x), math.inf),
    "isfinite": lambda x: less(absolute(x), math.inf),
}
