"""The calculator tool, which reads arithmetic as people write it. Nothing is ever executed."""

import ast
import inspect
import re
from fractions import Fraction

from agent.tool import ToolError, tool
from agent.tools.arithmetic import CONSTANTS, FUNCTIONS, MAX_DIGITS, OPERATORS, TOO_LONG, Number

MAX_LENGTH = 2_000
MAX_DEPTH = 300

_SYMBOLS = str.maketrans(
    {"^": "**", "×": "*", "·": "*", "÷": "/", "−": "-", "π": "pi", "²": "**2", "³": "**3"}
)
_NUMBER = re.compile(r"(?<![\w.])(?:\d[\d_]*+\.?[\d_]*+|\.\d[\d_]*)(?:e[-+]?\d+)?(?![\w.])")
# `80 + 15%` is 92 on a pocket calculator and 80.15 in a spreadsheet. Both agree on `(1 + 15%)`.
_ADDED_PERCENTAGE = re.compile(
    r"""(?<=[\w)]) (?<!\(\('1'\)) \ ?[-+]\ ? \('[^']*'\) \ ?% \ ?(?:$|[),])
    | \)% \ ?[-+]
    | \)\ % \ ?[-+]\ """,
    re.VERBOSE,
)
_UNREADABLE = (
    "That is not arithmetic that I can read. Use numbers without units, brackets, "
    f"+ - * / // % ^, {', '.join(CONSTANTS)} and the functions {', '.join(FUNCTIONS)}."
)


@tool(doing="Calculating {expression}", done="Calculated {expression}")
async def calculator(expression: str) -> str:
    """Work out an arithmetic expression exactly, such as `(1250.50 - 300) * 1.2^3` or `15% of 80`.

    Operators: + - * / // % ^. Constants: pi, e. Functions: abs, round, floor, ceil, min, max, sum,
    factorial, sqrt, exp, ln, log10, log2, log(x, base), and sin, cos, tan in radians.
    Write numbers without thousands separators or units.
    """
    try:
        return str(_evaluate(_parse(expression), depth=0))
    except ZeroDivisionError as error:
        raise ToolError("Division by zero has no result.") from error


def _parse(expression: str) -> ast.expr:
    if len(expression) > MAX_LENGTH:
        raise ToolError(f"The expression is over {MAX_LENGTH} characters. Work it out in parts.")
    if re.search(r"""['"#\\]|[²³][²³\d.]""", expression):
        raise ToolError(_UNREADABLE)
    source = " ".join(expression.lower().translate(_SYMBOLS).split()).rstrip("= ")
    _refuse_grouped_digits(source)
    # Quoted, numbers reach us as written. Python would read `0.1` as the nearest binary fraction.
    quoted = _NUMBER.sub(r"('\g<0>')", source.replace("% of ", "% * "))
    try:
        return ast.parse(_with_percentages(quoted), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ToolError(_UNREADABLE) from error


def _refuse_grouped_digits(source: str) -> None:
    """`max(1,000)` and `1,5` each mean different things to different people."""
    if re.search(r"\d,\d{3}(?!\d)", source) or re.search(r"\d,\d", source.partition("(")[0]):
        raise ToolError(
            "A comma between digits is ambiguous. Write 1000 for a thousand, 1.5 for a decimal, "
            "and a space after a comma between arguments."
        )


def _with_percentages(source: str) -> str:
    """A `%` after a number and before no operand is a percentage. Any other is a remainder."""
    if _ADDED_PERCENTAGE.search(source):
        raise ToolError(
            "Adding or subtracting a percentage is ambiguous. For 80 plus 15%, write 80 * 1.15."
        )
    return re.sub(r"(\('[^']*'\)) ?%(?= ?(?:$|[*/),]))", r"(\1/'100')", source)


def _evaluate(node: ast.expr, depth: int) -> Number:
    if depth > MAX_DEPTH:
        raise ToolError("The expression has too many steps. Use sum(), or work it out in parts.")
    match node:
        case ast.Constant(str(digits)):
            return _literal(digits)
        case ast.Name(name) if name in CONSTANTS:
            return CONSTANTS[name]
        case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
            return OPERATORS[type(sign)](_evaluate(operand, depth + 1))
        case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
            operands = _evaluate(left, depth + 1), _evaluate(right, depth + 1)
            return OPERATORS[type(operator)](*operands)
        case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
            return _call(name, [_evaluate(each, depth + 1) for each in _unlisted(arguments)])
    raise ToolError(_UNREADABLE)


def _unlisted(arguments: list[ast.expr]) -> list[ast.expr]:
    """Models write `sum([1, 2])` as often as `sum(1, 2)`."""
    match arguments:
        case [ast.List(items)]:
            return items
    return arguments


def _call(name: str, arguments: list[Number]) -> Number:
    function = FUNCTIONS[name]
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError as error:
        hint = " Use ln, log10 or log(x, base)." if name == "log" else ""
        raise ToolError(f"{name} cannot take {len(arguments)} argument(s).{hint}") from error
    return function(*arguments)


def _literal(digits: str) -> Number:
    digits = digits.replace("_", "")
    if abs(int(digits.partition("e")[2] or 0)) > MAX_DIGITS:
        raise ToolError(TOO_LONG)
    return Number(Fraction(digits))
