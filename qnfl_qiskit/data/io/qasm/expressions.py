"""The values of OpenQASM 3 expressions: numbers, functions of inputs, and lists of bits."""

import math
import operator
from collections import ChainMap
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from openqasm3 import ast, dumps
from qiskit.circuit import Clbit, ParameterExpression

from qnfl_qiskit.data.io.qasm.gates import MAX_REGISTER_SIZE
from qnfl_qiskit.support.errors import InputError

_CONSTANTS = {"pi": math.pi, "tau": math.tau, "euler": math.e}
_CONSTANTS |= dict(zip("πτℇ", _CONSTANTS.values(), strict=True))
_MAX_INTEGER = 2**64


def _analytic(name: str, numeric: Callable[[float], float]) -> Callable[[Any], Any]:
    return lambda x: getattr(x, name)() if isinstance(x, ParameterExpression) else numeric(x)


def _power(base: Any, exponent: Any) -> Any:
    # As a float, a huge power overflows at once, where an integer would fill the memory.
    return base ** (float(exponent) if isinstance(exponent, int) and exponent > 64 else exponent)


def _remainder(left: Any, right: Any) -> Any:
    if left * right < 0 and left % right:
        raise InputError(f"tools differ on the sign of {left} % {right}. Keep both positive.")
    return left % right


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _analytic(name, getattr(math, name)) for name in ("sin", "cos", "tan", "exp", "log")},
    **{
        prefix + name: _analytic(f"arc{name}", getattr(math, f"a{name}"))
        for name in ("sin", "cos", "tan")
        for prefix in ("arc", "a")  # Qiskit writes asin
    },
    "abs": abs,
    "sqrt": lambda x: x**0.5,
    "floor": lambda x: float(math.floor(x)),
    "ceiling": lambda x: float(math.ceil(x)),
    "mod": _remainder,
    "pow_": _power,
    "popcount": int.bit_count,
    "real": lambda z: z.real,
    "imag": lambda z: z.imag,
}
_UNARY: dict[str, Callable[[Any], Any]] = {"-": operator.neg, "!": operator.not_}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": _remainder,
    "**": _power,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": lambda left, right: complex(left) == complex(right),
    "!=": lambda left, right: complex(left) != complex(right),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda left, right: left * _power(2, right),
    ">>": operator.rshift,
}


@dataclass
class Variable:
    value: Any
    type: ast.ClassicalType | None = None  # None for what cannot be assigned to


class Evaluator:
    """`counting` marks an index, a bound or an integer's value. Only there is 7/2 taken as 3."""

    def __init__(self) -> None:
        self.scope = ChainMap({}, {name: Variable(value) for name, value in _CONSTANTS.items()})
        self.functions: dict[str, Callable[[list[ast.Expression]], Any]] = {}

    def variable(self, name: str) -> Variable:
        if name not in self.scope:
            raise InputError(f"{name!r} is not declared. Declare it before this line.")
        return self.scope[name]

    def value(self, node: Any, counting: bool = False) -> Any:
        match node:
            case ast.FloatLiteral(value) | ast.IntegerLiteral(value) | ast.BooleanLiteral(value):
                return value
            case ast.Identifier(name):
                return self.variable(name).value
            case ast.IndexedIdentifier(name, indices):
                return self._indexed(self.value(name), indices)
            case ast.IndexExpression(collection, index):
                return self._indexed(self.value(collection), [index])
            case ast.UnaryExpression(op, operand) if op.name in _UNARY:
                return _UNARY[op.name](self.number(operand, counting))
            case ast.BinaryExpression():
                return self._binary(node, counting)
            case ast.FunctionCall(ast.Identifier(name), arguments) if name in self.functions:
                return self.functions[name](arguments)
            case ast.FunctionCall(ast.Identifier(name), arguments) if name in _FUNCTIONS:
                counting = counting and name in ("floor", "mod", "pow_", "popcount")
                return _FUNCTIONS[name](*(self.number(each, counting) for each in arguments))
            case ast.SizeOf(array, axis):
                return np.shape(self.value(array))[self.integer(axis) if axis else 0]
            case ast.Cast(kind, operand):
                return self.typed(kind, operand)
            case ast.ImaginaryLiteral(value):
                return value * 1j
            case ast.BitstringLiteral(value, width):
                return [bool(value >> place & 1) for place in range(width)]
            case ast.ArrayLiteral(values) | ast.DiscreteSet(values):
                return [self.value(each, counting) for each in values]
            case ast.Concatenation(left, right):
                joined = listed(self.value(left)) + listed(self.value(right))
                if len(joined) <= MAX_REGISTER_SIZE:
                    return joined
        raise InputError(f"{dumps(node)} has no value that qnfl can compute. Write the number.")

    def number(self, node: Any, counting: bool = False) -> Any:
        value = self.value(node, counting)
        if isinstance(value, float | int | complex | ParameterExpression):
            return value
        if all(isinstance(bit, bool) for bit in listed(value)):
            return sum(bit << place for place, bit in enumerate(value))
        if value is None or any(isinstance(bit, Clbit) for bit in listed(value)):
            raise InputError(
                f"{dumps(node)} is measured or has no value yet, so the circuit is not a plain "
                "sequence of gates. Keep only gates and final measurements."
            )
        raise InputError(f"{dumps(node)} is not a number. Give one here.")

    def real(self, node: Any) -> Any:
        """Return a finite float, or an expression in the inputs."""
        value = self.number(node)
        if isinstance(value, ParameterExpression):
            return value
        if isinstance(value, complex) or not math.isfinite(value):
            raise InputError(f"an angle or exponent is {value}. Give a finite real number.")
        return float(value)

    def integer(self, node: Any) -> int:
        value = self.number(node, counting=True)
        if isinstance(value, ParameterExpression) or value != int(value):
            raise InputError(f"an index, size or bound is {value}. Give a constant whole number.")
        return int(value)

    def span(self, node: ast.RangeDefinition, length: int = 0) -> range:
        """Both ends count. In a register of this `length`, negative ones count from its end."""
        if not length and None in (node.start, node.end):
            raise InputError("this range is open. Give both of its ends.")
        step = 1 if node.step is None else self.integer(node.step)
        first = 0 if node.start is None else self.integer(node.start)
        last = -1 if node.end is None else self.integer(node.end)
        first, last = (end + length if end < 0 else end for end in (first, last))
        places = range(first, last + (1 if step > 0 else -1), step)
        if length and (not places or min(first, last) < 0):
            raise InputError(f"the slice {dumps(node)} is empty or out of range. Correct its ends.")
        return places

    def typed(self, kind: Any, node: Any) -> Any:
        """Return the value that a variable of this type takes."""
        size = getattr(kind, "size", None)
        bits = None if size is None else min(self.integer(size), 64)
        match kind:
            case ast.IntType() | ast.UintType():
                value = int(self.number(node, counting=True))
                low = -(2 ** ((bits or 64) - 1)) if isinstance(kind, ast.IntType) else 0
                if not low <= value < low + 2 ** (bits or 64):
                    raise InputError(f"{value} does not fit {dumps(kind)}. Use a wider type.")
                return value
            case ast.AngleType() if isinstance(value := self.real(node), float):
                if not 0 <= value < math.tau:
                    raise InputError(
                        f"an angle wraps around at 2 pi in some tools, and {value:.4g} does not "
                        "lie between 0 and that. Declare it as a float."
                    )
                return round(value / math.tau * 2**bits) * math.tau / 2**bits if bits else value
            case ast.FloatType() | ast.AngleType():
                return self.real(node)
            case ast.BoolType() | ast.BitType(size=None):
                return bool(complex(self.number(node)))
            case ast.BitType():
                value = self.integer(node)
                return [bool(value >> place & 1) for place in range(bits or 0)]
            case ast.ArrayType(base) if isinstance(node, ast.ArrayLiteral):
                inner = (kind if isinstance(v, ast.ArrayLiteral) else base for v in node.values)
                return list(map(self.typed, inner, node.values))
            case ast.ArrayType():
                return deepcopy(self.value(node))
            case ast.DurationType() | ast.StretchType():
                return None
        return self.value(node)

    def _binary(self, node: ast.BinaryExpression, counting: bool) -> Any:
        symbol = node.op.name
        if symbol == "*" and (_is_fraction(node.lhs) or _is_fraction(node.rhs)):
            counting = False  # 1/2*n is hardly meant as 0
        left = self.number(node.lhs, counting)
        if symbol in ("&&", "||"):
            is_settled = bool(complex(left)) == (symbol == "||")
            return bool(complex(left if is_settled else self.number(node.rhs, counting)))
        right = self.number(node.rhs, counting)
        if symbol == "^" and (not counting or isinstance(node.lhs, ast.IntegerLiteral)):
            raise InputError("^ is exclusive or in OpenQASM 3. For a power, write **.")
        if symbol == "/" and isinstance(left, int) and isinstance(right, int):
            if left % right and not counting:
                real: ast.Expression = ast.Cast(ast.FloatType(), node.lhs)
                if isinstance(node.lhs, ast.IntegerLiteral):
                    real = ast.FloatLiteral(float(left))
                raise InputError(
                    f"{dumps(node)} divides integers, which OpenQASM 3 rounds to "
                    f"{int(left / right)} and some tools do not. For {left / right:.4g}, write "
                    f"{dumps(replace(node, lhs=real))}; to round, write int({dumps(node)})."
                )
            return left // right if left * right > 0 else -(-left // right)
        value = _BINARY[symbol](left, right)
        return float(value) if isinstance(value, int) and abs(value) > _MAX_INTEGER else value

    def _indexed(self, value: Any, indices: list[Any]) -> Any:
        for index in indices:
            for part in listed(index):
                if isinstance(value, int):
                    if isinstance(part, ast.RangeDefinition) or self.integer(part) < 0:
                        raise InputError("an integer's bits are read singly, from 0. Use >> and &.")
                    value = bool(value >> self.integer(part) & 1)
                elif isinstance(part, ast.RangeDefinition) and part is index[-1]:
                    value = [value[place] for place in self.span(part, len(value))]
                elif isinstance(part, ast.DiscreteSet):
                    value = [value[self.integer(place)] for place in part.values]
                else:
                    value = value[self.integer(part)]
        return value


def _is_fraction(node: Any) -> bool:
    match node:
        case ast.BinaryExpression(op, ast.IntegerLiteral(), ast.IntegerLiteral()):
            return op.name == "/"
    return False


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
