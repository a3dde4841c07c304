"""Gate angles as functions of a circuit's parameters, and the chain rule back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, repeat
from typing import TypeAlias

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression

from qnfl_qiskit.support.errors import InputError

Angle: TypeAlias = float | ParameterExpression
Term = tuple[int, float, Angle]  # adds a weight times an angle to the angle at a position


@dataclass(frozen=True)
class _Curved:
    """An angle that is not affine in its parameters, which Qiskit then evaluates."""

    position: int
    expression: ParameterExpression
    columns: dict[Parameter, int]
    derivatives: Sequence[ParameterExpression | float]

    def evaluate(self, formula: ParameterExpression | float, parameters: np.ndarray) -> float:
        if not isinstance(formula, ParameterExpression):
            return formula
        values = {symbol: float(parameters[column]) for symbol, column in self.columns.items()}
        try:
            return _real(formula.bind_all(values))
        except ZeroDivisionError:
            raise InputError(f"The angle {self.expression} divides by zero here.") from None


@dataclass(frozen=True, eq=False)
class AngleMap:
    """Angle `rows[i]` gains `weights[i]` times parameter `columns[i]`, on top of `constants`."""

    num_parameters: int
    constants: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    curved: Sequence[_Curved] = ()
    is_independent: bool = False

    @classmethod
    def independent(cls, size: int) -> "AngleMap":
        """A parameter for each of `size` angles, and a last angle of zero."""
        order = np.arange(size)
        return cls(size, np.zeros(size + 1), order, order, np.ones(size), is_independent=True)

    @cached_property
    def varies(self) -> np.ndarray:
        varies = np.zeros(len(self.constants), bool)
        varies[self.rows] = True
        varies[[angle.position for angle in self.curved]] = True
        return varies

    def values(self, parameters: np.ndarray) -> np.ndarray:
        if self.is_independent:
            return np.concatenate((parameters, self.constants[-1:]))
        terms = self.weights * parameters[self.columns]
        values = self.constants + np.bincount(self.rows, terms, len(self.constants))
        for angle in self.curved:
            values[angle.position] += angle.evaluate(angle.expression, parameters)
        return values

    def derivatives(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return `rows`, `columns` and `weights` as they are here, in the order of the rows."""
        terms = self.rows, self.columns, self.weights
        if self.is_independent:
            return terms
        if curved := [
            (angle.position, column, angle.evaluate(derivative, parameters))
            for angle in self.curved
            for column, derivative in zip(angle.columns.values(), angle.derivatives, strict=True)
        ]:
            terms = tuple(map(np.append, terms, zip(*curved, strict=True)))  # type: ignore[assignment]
        order = np.argsort(terms[0])
        return terms[0][order], terms[1][order], terms[2][order]

    def pull_back(self, parameters: np.ndarray, angle_gradient: np.ndarray) -> np.ndarray:
        if self.is_independent:
            return angle_gradient[:-1]
        rows, columns, weights = (
            self.derivatives(parameters) if self.curved else (self.rows, self.columns, self.weights)
        )
        gradient = np.bincount(columns, weights * angle_gradient[rows], self.num_parameters)
        return gradient.astype(float, copy=False)

    def is_one_to_one(self, positions: np.ndarray) -> bool:
        """Whether no parameter enters the angles at `positions` twice, or with a factor."""
        counted = np.isin(self.rows, positions)
        return (
            not self.curved
            and len(np.unique(self.columns[counted])) == int(counted.sum())
            and bool(np.all(np.abs(self.weights[counted]) == 1))
        )


def angle_map(angles: list[Angle], added: list[Term], parameters: Iterable[Parameter]) -> AngleMap:
    """Read numbers, parameters and expressions, as a circuit's instructions hold them."""
    parameters = list(parameters)
    if not added and angles == [*parameters, 0]:
        return AngleMap.independent(len(parameters))
    column_of = {parameter: column for column, parameter in enumerate(parameters)}
    constants = np.zeros(len(angles))
    terms: list[float] = []
    curved = []
    for row, weight, angle in chain(zip(count(), repeat(1.0), angles), added):
        row %= len(angles)
        if isinstance(angle, Parameter):
            terms += (row, column_of[angle], weight)
        elif isinstance(angle, ParameterExpression):
            angle = weight * angle
            columns = {symbol: column_of[symbol] for symbol in angle.parameters}
            slopes = [angle.gradient(symbol) for symbol in columns]
            if any(isinstance(slope, ParameterExpression) for slope in slopes):
                curved.append(_Curved(row, angle, columns, slopes))
                continue
            constants[row] += _real(angle.bind_all(dict.fromkeys(columns, 0.0)))
            for column, slope in zip(columns.values(), slopes, strict=True):
                terms += (row, column, _real(slope))
        elif angle:
            constants[row] += weight * _real(angle)
    rows, parameter_columns, weights = np.array(terms, float).reshape(-1, 3).T.copy()
    return AngleMap(
        len(column_of), constants, rows.astype(int), parameter_columns.astype(int), weights, curved
    )


def _real(value: complex) -> float:
    if value.imag or not abs(value) < np.inf:
        raise InputError(f"A gate's angle is {value}; angles must be finite real numbers.")
    return float(value.real)
