import asyncio
import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.tool import ToolError
from agent.tools.calculator import calculator
from tests.text.judge import quick


def calculate(expression):
    return asyncio.run(calculator.run({"expression": expression}, None)).text


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("15 * 7 =", "105"),
        ("0.1 + 0.2", "0.3"),
        ("1/3*3", "1"),
        ("2^200 + 1", str(2**200 + 1)),
        ("-2^2 + 2^3^2", "508"),
        ("6 × 7 ÷ 4 − 3²", "1.5"),
        ("1_000 * 1.5E-3 + 007", "8.5"),
        ("15% of 80", "12"),
        ("80 * 15%", "12"),
        ("1000 * (1 + 5%)^2", "1102.5"),
        ("17 % 5 + 17 // 5", "5"),
        ("17 % -5", "-3"),
        ("SQRT(2.25) + (-8)^(1/3)", "-0.5"),
        ("round(2.675, 2) + round(-2.5)", "-0.32"),
        ("sum([1, 2]) + max(1,5) + min(4, 200) + abs(-1) + ceil(0.1)", "14"),
        ("factorial(25)", str(math.factorial(25))),
        ("(-1)^(10^100 + 1)", "-1"),
        ("2/3", "0.66666666666666666667 (rounded; exactly 2/3)"),
        ("10^30 / 3", "3" * 30 + ".333333 (rounded)"),
        ("sqrt(2)", "1.4142135623730950488 (rounded)"),
        ("floor(sqrt(2) * sqrt(2)) + floor(log10(1000))", "5 (rounded)"),
        ("sin(pi) + ln(e) + log(8, 2) + exp(0)", "5 (rounded)"),
        ("round(1.0001^100000, 2)", "22015.46 (rounded)"),
        ("round(1.001^1000 * 1.003^1000, 1)", "54.3 (rounded)"),
    ],
)
def test_results_are_exact_or_say_that_they_are_rounded(expression, expected):
    assert calculate(expression) == expected


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("9**9**9", "over 4000 digits"),
        ("0.5^(10^17)", "over 4000 digits"),
        ("1e999999999", "over 4000 digits"),
        ("10^3999 * 10^3999", "over 4000 digits"),
        ("factorial(10^9)", "over 4000 digits"),
        ("round(1, 10^9)", "over 4000 digits"),
        ("exp(exp(100))", "over 4000 digits"),
        ("9" * 5000, "over 2000 characters"),
        ("-" * 1500 + "1", "too many steps|can read"),
        ("(" * 900 + "1" + ")" * 900, "can read"),
        ("1,000 * 2", "comma"),
        ("max(1,000, 2)", "comma"),
        ("1,5 + 1", "comma"),
        ("1 000", "can read"),
        ("80 + 15%", "percentage"),
        ("80 - 15% + 2", "percentage"),
        ("1/0", "zero"),
        ("0^-1", "zero"),
        ("tan(pi/2)", "zero"),
        ("sqrt(-1)", "real numbers"),
        ("ln(0)", "real numbers"),
        ("exp(300) % 7", "remainder"),
        ("log(100)", "Use ln, log10"),
        ("factorial(1.5)", "whole number"),
        ("__import__('os')", "can read"),
        ("pi.real", "can read"),
        ("True + 0x10", "can read"),
        ("2²3", "can read"),
        ("", "can read"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_its_cause(expression, cause):
    with pytest.raises(ToolError, match=cause):
        calculate(expression)


def test_labels_show_the_expression():
    assert calculator.done({"expression": "15 * 7"}) == "Calculated 15 * 7"


decimals = st.decimals(-(10**12), 10**12, places=6)


@quick
@given(decimals, decimals, decimals.filter(bool))
def test_decimal_arithmetic_agrees_with_fractions(a, b, c):
    expected = Fraction(a) * Fraction(b) - Fraction(c)
    assert Fraction(calculate(f"{a} / {c} * {b} * {c} - {c}")) == expected


operands = st.sampled_from(["0", "1", "-1", ".5", "-2.5", "99", "1e3999", "1e-3999", "pi", "5%"])
forms = [f"({{}}){sign}({{}})" for sign in ["+", "-", "*", "/", "//", "%", "^"]] + [
    *(f"{name}({{}})" for name in ["sqrt", "exp", "ln", "tan", "floor", "factorial"]),
    *(f"{name}({{}}, {{}})" for name in ["log", "round"]),
]
expressions = st.recursive(
    operands, lambda it: st.builds(str.format, st.sampled_from(forms), it, it), max_leaves=6
)


@quick
@given(expressions | st.text("019.e_+-*/%^(), "))
def test_any_input_gives_a_number_or_a_tool_error(expression):
    try:
        result = calculate(expression)
    except ToolError:
        return
    assert not math.isnan(float(result.split()[0]))
