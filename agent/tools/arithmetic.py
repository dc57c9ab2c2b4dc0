"""Arithmetic on exact fractions that remembers when a step had to be rounded.

Every number is bounded in length, so no step can take long or use much memory.
"""

import ast
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Context, Decimal, Inexact
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import mpmath

from agent.tool import ToolError

MAX_DIGITS = 4_000
SHOWN_DIGITS = 20
TOO_LONG = f"A number in this calculation would have over {MAX_DIGITS} digits. Try logarithms."

_BOUND: int = 10**MAX_DIGITS
_WORKING_DIGITS = 100
_TRUSTED_DIGITS = 85
_MOST_PLACES = 60
_real = mpmath.MPContext()
_real.dps = _WORKING_DIGITS


@dataclass(frozen=True)
class Number:
    value: Fraction
    exact: bool = True

    def __post_init__(self) -> None:
        if not _is_short(self.value):
            raise ToolError(TOO_LONG)

    def __str__(self) -> str:
        if self.exact:
            context = Context(prec=MAX_DIGITS)
            digits = context.divide(self.value.numerator, self.value.denominator)
            if not context.flags[Inexact] and len(f"{digits:f}".partition(".")[2]) <= _MOST_PLACES:
                return f"{digits:f}"
        return self._rounded()

    def _rounded(self) -> str:
        # An exact value keeps all of its whole part, and some decimals too.
        whole = len(str(abs(int(self.value)))) if self.exact else 0
        context = Context(prec=max(SHOWN_DIGITS, whole + 6))
        digits = context.divide(self.value.numerator, self.value.denominator).normalize(context)
        shown = f"{digits:f}" if -7 < digits.adjusted() < context.prec else f"{digits:e}"
        fraction = f"; exactly {self.value}" if self.exact and len(str(self.value)) < 30 else ""
        return f"{shown} (rounded{fraction})"


Operation = Callable[..., Number]


def _exactly(function: Callable[..., Any], *numbers: Number) -> Number:
    value = Fraction(function(*(each.value for each in numbers)))
    if all(each.exact for each in numbers) and _is_short(value):
        return Number(value)
    return _from_real(_to_real(value))


def _is_short(value: Fraction) -> bool:
    return max(abs(value.numerator), value.denominator) < _BOUND


def _approximately(function: Callable[..., Any], *numbers: Number) -> Number:
    return _from_real(function(*(_to_real(each.value) for each in numbers)))


def _to_real(value: Fraction) -> Any:
    return _real.mpf(value.numerator) / value.denominator


def _from_real(value: Any) -> Number:
    if not isinstance(value, _real.mpf) or not _real.isfinite(value):
        raise ToolError("That has no result among the real numbers.")
    if value and abs(_real.mag(value)) > _BOUND.bit_length():
        raise ToolError(TOO_LONG)
    return Number(Fraction(Decimal(_real.nstr(value, _WORKING_DIGITS))), exact=False)


def _settled(number: Number) -> Number:
    """Drop the noise in a rounded value's last digits, so that `floor(sqrt(2)^2)` is 2."""
    if number.exact:
        return number
    digits = _real.nstr(_to_real(number.value), _TRUSTED_DIGITS)
    return Number(Fraction(Decimal(digits)), exact=False)


def _add(left: Number, right: Number) -> Number:
    total = _exactly(operator.add, left, right)
    return _without_noise(total, scale=left.value)


def _without_noise(number: Number, scale: Fraction) -> Number:
    """Zero, if all that is left of a rounded value is the error of rounding it."""
    if not number.exact and abs(number.value) * 10**_TRUSTED_DIGITS < abs(scale):
        return Number(Fraction(0), exact=False)
    return number


def _negate(number: Number) -> Number:
    return Number(-number.value, number.exact)


def _subtract(left: Number, right: Number) -> Number:
    return _add(left, _negate(right))


def _floor(number: Number) -> Number:
    return _exactly(math.floor, _settled(number))


def _quotient(left: Number, right: Number) -> Number:
    if left.exact and right.exact:
        return _exactly(operator.floordiv, left, right)
    return _floor(_exactly(operator.truediv, left, right))


def _remainder(left: Number, right: Number) -> Number:
    quotient = _quotient(left, right)
    if not quotient.exact and abs(quotient.value) > 10 ** (_TRUSTED_DIGITS - SHOWN_DIGITS):
        raise ToolError("That number is rounded, and too large for its remainder to be known.")
    return _subtract(left, _exactly(operator.mul, quotient, right))


def _power(base: Number, exponent: Number) -> Number:
    if base.value == 0 or (base.value in (1, -1) and exponent.value.denominator == 1):
        sign = exponent.value % 2 if base.value else (exponent.value > 0) - (exponent.value < 0)
        return Number(base.value ** int(sign), base.exact and exponent.exact)
    if abs(exponent.value) > 10**18:
        raise ToolError(TOO_LONG)
    root = _root(base, exponent.value.denominator) if exponent.exact else None
    if root is not None:
        digits = math.log10(max(abs(root.numerator), root.denominator))
        if digits * abs(exponent.value.numerator) < MAX_DIGITS:
            return Number(root**exponent.value.numerator)
    return _approximately(_real.power, base, exponent)


def _root(number: Number, degree: int) -> Fraction | None:
    """The root, if it is a fraction that can be found."""
    if not number.exact or degree > 100 or (number.value < 0 and degree % 2 == 0):
        return None
    if degree == 1:
        return number.value
    top, bottom = (
        int(_real.nint(_real.root(abs(part), degree))) for part in number.value.as_integer_ratio()
    )
    root = Fraction(top if number.value > 0 else -top, bottom)
    return root if root**degree == number.value else None


def _whole(number: Number, what: str) -> int:
    if number.value.denominator != 1:
        raise ToolError(f"{what} must be a whole number.")
    if abs(number.value) >= MAX_DIGITS:
        raise ToolError(TOO_LONG)
    return int(number.value)


def _round(number: Number, places: Number | None = None) -> Number:
    """Halves go away from zero, as on an invoice."""
    scale = Fraction(10) ** (_whole(places, "The number of places") if places else 0)
    size = math.floor(abs(_settled(number).value) * scale + Fraction(1, 2)) / scale
    return Number(size if number.value > 0 else -size, number.exact)


def _factorial(number: Number) -> Number:
    if number.value < 0:
        raise ToolError("A negative number has no factorial.")
    return Number(Fraction(math.factorial(_whole(number, "A factorial's argument"))), number.exact)


def _sum(first: Number, *others: Number) -> Number:
    return reduce(_add, others, first)


def _wave(function: Callable[..., Any], angle: Number) -> Number:
    if abs(angle.value) > 10**18:
        raise ToolError("That angle is too large to give a meaningful result.")
    return _without_noise(_approximately(function, angle), scale=angle.value)


def _tan(angle: Number) -> Number:
    return _exactly(operator.truediv, _wave(_real.sin, angle), _wave(_real.cos, angle))


def _log(number: Number, base: Number) -> Number:
    if base.value <= 0 or base.value == 1:
        raise ToolError("A logarithm's base must be positive, and not 1.")
    return _approximately(_real.log, number, base)


CONSTANTS = {"pi": _from_real(+_real.pi), "e": _from_real(+_real.e)}

OPERATORS: dict[type[ast.AST], Operation] = {
    ast.UAdd: lambda number: number,
    ast.USub: _negate,
    ast.Add: _add,
    ast.Sub: _subtract,
    ast.Mult: partial(_exactly, operator.mul),
    ast.Div: partial(_exactly, operator.truediv),
    ast.FloorDiv: _quotient,
    ast.Mod: _remainder,
    ast.Pow: _power,
}

FUNCTIONS: dict[str, Operation] = {
    "abs": lambda number: _exactly(abs, number),
    "round": _round,
    "floor": _floor,
    "ceil": lambda number: _exactly(math.ceil, _settled(number)),
    "min": lambda first, *others: min([first, *others], key=lambda each: each.value),
    "max": lambda first, *others: max([first, *others], key=lambda each: each.value),
    "sum": _sum,
    "factorial": _factorial,
    "sqrt": lambda number: _power(number, Number(Fraction(1, 2))),
    "exp": lambda number: _power(CONSTANTS["e"], number),
    "ln": lambda number: _approximately(_real.ln, number),
    "log": _log,
    "log10": lambda number: _log(number, Number(Fraction(10))),
    "log2": lambda number: _log(number, Number(Fraction(2))),
    "sin": partial(_wave, _real.sin),
    "cos": partial(_wave, _real.cos),
    "tan": _tan,
}
