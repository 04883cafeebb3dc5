"""Formulas as people type them, such as `1.5 - x` or `0.66*n^0.8`. They never run as code."""

import ast
import operator
import re
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from simpleeval import InvalidExpression, SimpleEval

from theory.basics import Array, InputError

LONGEST, DEEPEST, HIGHEST_POWER = 1000, 50, 1000
FUNCTIONS: dict[str, Any] = {
    name: getattr(np, name)
    for name in "abs sqrt exp log log2 log10 sin cos tan sinh cosh tanh floor ceil sign".split()  # noqa: SIM905
}
FUNCTIONS |= {"ln": np.log, "atan": np.arctan, "arctan": np.arctan, "min": np.minimum}
FUNCTIONS |= {"max": np.maximum, "gamma": special.gamma, "erf": special.erf, "where": np.where}
ARITHMETIC = ast.Add | ast.Sub | ast.Mult | ast.Div | ast.Pow
SPELLINGS = {"^": "**", "−": "-", "×": "*", "·": "*", "²": "**2", "³": "**3", "π": "pi"}
SPELLINGS |= {"≤": "<=", "≥": ">="}


class Expression:
    """A function of one variable, on arrays."""

    def __init__(self, text: str, variable: str) -> None:
        self.text, self._variable = text, variable
        if len(text) > LONGEST:
            raise InputError(f"an expression may have {LONGEST:,} characters, not {len(text):,}")
        plain = " ".join(text.translate(str.maketrans(SPELLINGS)).split())
        try:
            self._tree = ast.parse(plain, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            joined = re.search(r"[\d)] ?(?!e[-+]?\d|if|else|and|or)[A-Za-z(]", plain)
            nested = not isinstance(error, SyntaxError | ValueError) or "nested" in str(error)
            hint = "write each product with *, as 2*x" if joined else "it is not a formula"
            raise self._fault("it is nested too deeply" if nested else hint) from None
        self._check(self._tree, 0)
        self(1.0)

    def __call__(self, values: ArrayLike) -> Array:
        values = np.asarray(values, float)
        names = {self._variable: values.ravel(), "pi": np.pi, "e": np.e}
        try:
            with np.errstate(all="ignore"):
                found = _OnArrays(names).eval(self.text, self._tree)
            return (found + np.zeros(values.size)).reshape(values.shape)
        except (InvalidExpression, TypeError, ValueError, OverflowError) as error:
            raise self._fault(str(error)) from None

    def _check(self, node: ast.AST, depth: int) -> None:
        if depth > DEEPEST:
            raise self._fault("it is nested too deeply")
        if isinstance(node, ast.Call):
            name, arguments = ast.unparse(node.func)[:40], node.args
            if name not in FUNCTIONS or node.keywords:
                raise self._fault(f"{name!r} is not one of the functions {', '.join(FUNCTIONS)}")
            if len(arguments) != (takes := getattr(FUNCTIONS[name], "nin", 3)):
                raise self._fault(f"{name} takes {takes} argument{'s' * (takes > 1)}")
        elif isinstance(node, ast.Name) and node.id not in (self._variable, "pi", "e"):
            raise self._fault(f"{node.id!r} is unknown; the variable is {self._variable}")
        elif isinstance(node, ast.operator) and not isinstance(node, ARITHMETIC):
            raise self._fault("the operators are + - * / and ^")
        for child in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
            self._check(child, depth + 1)

    def _fault(self, cause: str) -> InputError:
        shown = self.text if len(self.text) <= 60 else self.text[:57] + "..."
        return InputError(f"cannot read the expression {shown!r}: {cause}")


class _OnArrays(SimpleEval):
    """Every value is a float or an array of them, and only arithmetic is allowed."""

    def __init__(self, names: dict[str, Any]) -> None:
        operators = {
            ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
            ast.Pow: _power, ast.USub: np.negative, ast.UAdd: np.positive, ast.Lt: operator.lt,
            ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
        }  # fmt: skip
        super().__init__(operators, FUNCTIONS, names)
        kept = {kind: self.nodes[kind] for kind in (ast.Name, ast.UnaryOp, ast.BinOp, ast.Call)}
        self.nodes: dict[type, Any] = kept | {
            ast.Constant: _number,
            ast.Compare: self._compare,
            ast.BoolOp: self._join,
            ast.IfExp: lambda node: np.where(*map(self._eval, (node.test, node.body, node.orelse))),
        }

    def _compare(self, node: ast.Compare) -> Any:
        if any(type(each) not in self.operators for each in node.ops):
            raise ValueError("compare with <, <=, > or >=")
        sides = list(map(self._eval, (node.left, *node.comparators)))
        truths = (self.operators[type(op)](*sides[i : i + 2]) for i, op in enumerate(node.ops))
        return reduce(np.logical_and, truths) * 1.0

    def _join(self, node: ast.BoolOp) -> Any:
        join = np.logical_and if isinstance(node.op, ast.And) else np.logical_or
        return reduce(join, map(self._eval, node.values)) * 1.0


def _number(node: ast.Constant) -> float:
    if not isinstance(node.value, int | float):
        raise ValueError("it may hold only numbers")
    return float(node.value)


def _power(base: Any, exponent: Any) -> Any:
    result = np.power(base, exponent)
    overflows = np.ndim(result) == 0 and np.isinf(result)
    if overflows or (np.ndim(exponent) == 0 and abs(exponent) > HIGHEST_POWER):
        raise ValueError(f"a power is too large; an exponent may be up to {HIGHEST_POWER:,}")
    return result
