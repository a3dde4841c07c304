"""The classical side of OpenQASM 3: declarations, loops and branches, run ahead of time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import getitem
from typing import Any

from openqasm3 import ast, dumps
from qiskit.circuit import Clbit, Measure, Parameter, Qubit, Reset

from qnfl_qiskit.data.io.qasm.expressions import Evaluator, Variable, listed
from qnfl_qiskit.data.io.qasm.gates import MAX_REGISTER_SIZE, MAX_UNROLLED, TOO_LONG, Step
from qnfl_qiskit.support.errors import InputError

_MAX_WHILE = 100_000
_NO_GATES = (
    ast.QuantumBarrier
    | ast.DelayInstruction
    | ast.QuantumNop
    | ast.Pragma
    | ast.CalibrationGrammarDeclaration
    | ast.CalibrationStatement
    | ast.CalibrationDefinition
)

Jump = ast.BreakStatement | ast.ContinueStatement | ast.ReturnStatement | ast.EndStatement | None


class Program(Evaluator):
    """After `run`, `steps` holds the gates. After an error, `line` is where it stopped."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.registers: dict[str, list[Qubit]] = {}
        self.physical: dict[int, Qubit] = defaultdict(Qubit)
        self.clbits: list[Clbit] = []
        self.inputs: list[Parameter] = []
        self.line = self.physical_line = 0
        self._work, self._repeats = 0, 1
        self._returned: Any = None
        self._return_type: Any = None

    def run(self, statements: Iterable[Any]) -> Jump:
        for statement in statements:
            self.line = statement.span.start_line
            self._spend(1)
            if jump := self._statement(statement):
                return jump
        return None

    def value(self, node: Any, counting: bool = False) -> Any:
        if isinstance(node, ast.Identifier) and node.name[0] == "$":
            self.physical_line = self.physical_line or self.line
            return self.physical[int(node.name[1:])]
        if isinstance(node, ast.QuantumMeasurement):
            return self._measure(node, None)
        return super().value(node, counting)

    def _statement(self, node: ast.Statement) -> Jump:
        match node:
            case ast.QubitDeclaration(name, size):
                qubits = self.registers[name.name] = self._new(Qubit, size)
                self._declare(name, qubits)
            case ast.IODeclaration(ast.IOKeyword.input, ast.FloatType() | ast.AngleType(), name):
                self.inputs.append(Parameter(name.name))
                self._declare(name, self.inputs[-1])
            case ast.ClassicalDeclaration(kind, name) | ast.IODeclaration(_, kind, name):
                start = getattr(node, "init_expression", None)
                self._declare(name, self._initial(kind, start), kind)
            case ast.ConstantDeclaration(kind, name, start):
                self._declare(name, self.typed(kind, start))
            case ast.AliasStatement(name, value):
                self._declare(name, self.value(value))
            case ast.QuantumMeasurementStatement(ast.QuantumMeasurement() as measure, target):
                self._measure(measure, target)
            case ast.ClassicalAssignment():
                self._assign(node)
            case ast.QuantumReset(operand):
                self.steps += [Step(Reset(), (qubit,)) for qubit in self._qubits(operand)]
            case ast.ExpressionStatement(expression):
                self.value(expression)
            case ast.CompoundStatement(body) | ast.Box(_, body):
                return self._block(body)
            case ast.BranchingStatement(condition, then, otherwise):
                return self._block(then if self._holds(condition) else otherwise)
            case ast.SwitchStatement(target, cases, default):
                key = self.integer(target)
                bodies = (body for values, body in cases if key in map(self.integer, values))
                return self.run(filter(None, [next(bodies, default)]))
            case ast.ForInLoop() | ast.WhileLoop():
                return self._loop(node)
            case ast.ReturnStatement(value):
                self._returned = self._initial(self._return_type, value)
                return node
            case ast.BreakStatement() | ast.ContinueStatement() | ast.EndStatement():
                return node
            case _ if not isinstance(node, _NO_GATES):
                raise InputError("this statement is neither a gate nor a constant. Leave it out.")
        return None

    def _block(
        self, body: Sequence[ast.Statement], names: dict[str, Variable] | None = None
    ) -> Jump:
        outer, self.scope = self.scope, self.scope.new_child(names)
        jump = self.run(body)
        self.scope = outer
        return jump

    def _loop(self, node: ast.ForInLoop | ast.WhileLoop) -> Jump:
        repeats, jump = self._repeats, None
        for names in self._while(node) if isinstance(node, ast.WhileLoop) else self._for(node):
            self._spend(1, ahead=1 + len(node.block))
            jump = self._block(node.block, names)
            if not isinstance(jump, ast.ContinueStatement | None):
                break
        self._repeats = repeats
        return None if isinstance(jump, ast.BreakStatement | ast.ContinueStatement) else jump

    def _for(self, node: ast.ForInLoop) -> Iterable[dict[str, Variable]]:
        over, kind = node.set_declaration, node.type
        if isinstance(over, ast.DiscreteSet):
            values: Any = [self.typed(kind, value) for value in over.values]
        else:
            values = self.span(over) if isinstance(over, ast.RangeDefinition) else self.value(over)
        self._repeats *= len(values)
        unit = 1.0 if isinstance(kind, ast.FloatType | ast.AngleType) else 1
        return ({node.identifier.name: Variable(unit * value, kind)} for value in values)

    def _while(self, node: ast.WhileLoop) -> Iterable[dict[str, Variable]]:
        for _ in range(_MAX_WHILE):
            if not self._holds(node.while_condition):
                return
            yield {}
        raise InputError(f"this loop still runs after {_MAX_WHILE:,} rounds. Make it end.")

    def _holds(self, condition: ast.Expression) -> bool:
        return self.typed(ast.BoolType(), condition)

    def _spend(self, work: int, ahead: int = 0) -> None:
        """Stop at too much work, also when it is only foreseen for each round of the loops."""
        self._work += work
        if max(self._work, ahead * self._repeats) > MAX_UNROLLED:
            raise InputError(f"it {TOO_LONG}")

    def _declare(self, name: ast.Identifier, value: Any, kind: Any = None) -> None:
        if name.name in self.scope.maps[0]:
            raise InputError(f"{name.name!r} is declared twice. Rename one.")
        self.scope[name.name] = Variable(value, kind)

    def _new(self, kind: type, size: ast.Expression | None) -> Any:
        count = 1 if size is None else self.integer(size)
        if not 0 <= count <= MAX_REGISTER_SIZE:
            raise InputError(f"a register holds 0 to {MAX_REGISTER_SIZE:,} bits, not {count:,}.")
        self._spend(count)
        return [kind() for _ in range(count)]

    def _initial(self, kind: Any, start: Any) -> Any:
        if isinstance(start, ast.QuantumMeasurement):
            return self._measure(start, None)
        if start is not None:
            return self.typed(kind, start)
        if isinstance(kind, ast.BitType):
            self.clbits += (bits := self._new(Clbit, kind.size))
            return bits
        return (
            self._new(type(None), kind.dimensions[0]) if isinstance(kind, ast.ArrayType) else None
        )

    def _assign(self, node: ast.ClassicalAssignment) -> None:
        target: Any = node.lvalue
        value: Any = node.rvalue
        if operator := node.op.name.removesuffix("="):
            value = ast.BinaryExpression(ast.BinaryOperator[operator], target, value)
        indices = getattr(target, "indices", [])
        variable = self.variable(target.name.name if indices else target.name)
        if variable.type is None:
            raise InputError("a constant, an input or a qubit cannot change. Use a variable.")
        if not indices:
            variable.value = self.typed(variable.type, value)
            return
        *outer, last = (self.integer(part) for index in indices for part in listed(index))
        kind = getattr(variable.type, "base_type", ast.BoolType())
        reduce(getitem, outer, variable.value)[last] = self.typed(kind, value)

    def _measure(self, node: ast.QuantumMeasurement, target: Any) -> list[Clbit]:
        qubits = self._qubits(node.qubit)
        if target is None:
            self.clbits += (bits := [Clbit() for _ in qubits])
        else:
            name = target.name.name if isinstance(target, ast.IndexedIdentifier) else target.name
            variable = self.variable(name)
            if not isinstance(listed(variable.value)[0], Clbit):  # it had a starting value
                variable.value = [Clbit() for _ in listed(variable.value)]
                self.clbits += variable.value
            bits = listed(self.value(target))
        self.steps += [Step(Measure(), (q,), (), (c,)) for q, c in zip(qubits, bits, strict=True)]
        return bits

    def _qubits(self, operand: Any) -> list[Qubit]:
        qubits = listed(self.value(operand))
        if not all(isinstance(qubit, Qubit) for qubit in qubits):
            raise InputError(f"{dumps(operand)} is not a qubit. Give one here.")
        return qubits
