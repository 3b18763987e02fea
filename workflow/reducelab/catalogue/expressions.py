"""The arithmetic that manifests and configs may use for sizes, such as `ceil(n / block)`."""

import ast
import math
from collections.abc import Mapping
from functools import cache

from simpleeval import DEFAULT_OPERATORS, InvalidExpression, SimpleEval

from reducelab.errors import UserError

Expression = str | int | float

FUNCTIONS = {"min": min, "max": max, "ceil": math.ceil, "floor": math.floor, "log2": math.log2}


def _power(base: float, exponent: float) -> float:
    """simpleeval's own refuses a base above four million, as in `n ^ 0.5`."""
    math.pow(base, exponent)  # raises for a result that would take long to work out
    power: float = base**exponent
    return power


OPERATORS = DEFAULT_OPERATORS | {ast.Pow: _power}


@cache
def _parse(text: str) -> ast.AST:
    tree: ast.AST = SimpleEval.parse(text.replace("^", "**"))
    return tree


def evaluate(expression: Expression, names: Mapping[str, float]) -> float:
    if not isinstance(expression, str):
        return expression
    try:
        value = SimpleEval(OPERATORS, FUNCTIONS, names).eval(expression, _parse(expression))
    except SyntaxError:
        raise UserError(f"Cannot work out '{expression}': write arithmetic, as in 2^20.") from None
    except (InvalidExpression, ArithmeticError, TypeError, ValueError) as error:
        raise UserError(f"Cannot work out '{expression}': {error}") from None
    if not isinstance(value, int | float):
        raise UserError(f"'{expression}' is not a number.")
    return value


def count(expression: Expression, names: Mapping[str, float]) -> int:
    """Evaluate an expression that must give a whole number, zero or more."""
    value = evaluate(expression, names)
    if not 0 <= value < 2**63 or value != int(value):
        raise UserError(f"'{expression}' must be a whole number from 0 to 2^63, and is {value}.")
    return int(value)
