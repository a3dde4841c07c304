"""The classical side of OpenQASM 3: declarations, loops and branches, run ahead of time."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from openqasm import ast, dumps
from qiskit.circuit import Clbit, Measure, Parameter, Qubit, Reset

from qnfl_qiskit.data.io.qasm.expressions import Evaluator, Variable, listed
from qnfl_qiskit.data.io.qasm.gates import MAX_REGISTER_SIZE, MAX_UNROLLED, TOO_LONG, Step
from qnfl_qiskit.support.errors import InputError

_MAX_WHILE = 100_000
_TIMING = (ast.Barrier, ast.Delay, ast.Nop)
_PULSES = (ast.CalibrationGrammar, ast.CalibrationBlock, ast.CalibrationDefinition)

Jump = ast.Break | ast.Continue | ast.Return | ast.End | None


class Program(Evaluator, ABC):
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

    @abstractmethod
    def _define(self, name: str, node: Any) -> None: ...

    @abstractmethod
    def _call(self, name: str, modifiers: list, arguments: list, operands: list) -> None: ...

    def run(self, statements: Iterable[ast.Statement]) -> Jump:
        for statement in statements:
            self.line = statement.span.start_line if statement.span else self.line
            self._spend(1)
            if jump := self._statement(statement):
                return jump
        return None

    def value(self, node: Any, counting: bool = False) -> Any:
        if isinstance(node, ast.HardwareQubit):
            self.physical_line = self.physical_line or self.line
            return self.physical[node.index]
        if isinstance(node, ast.MeasureExpression):
            return self._measure(node, None)
        return super().value(node, counting)

    def _statement(self, node: ast.Statement) -> Jump:
        match node:
            case ast.GateCall(modifiers, name, arguments, operands):
                self._call(name.name, modifiers, arguments, operands)
            case ast.GlobalPhase(modifiers, argument, operands):
                self._call("gphase", modifiers, [argument], operands)
            case ast.GateDefinition(name) | ast.SubroutineDefinition(name):
                self._define(name.name, node)
            case ast.QubitDeclaration(name, size):
                qubits = self.registers[name.name] = self._new(Qubit, size)
                self._declare(name, qubits)
            case ast.IODeclaration(ast.IOKeyword.INPUT, ast.FloatType() | ast.AngleType(), name):
                self.inputs.append(Parameter(name.name))
                self._declare(name, self.inputs[-1])
            case ast.ClassicalDeclaration(kind, name) | ast.IODeclaration(_, kind, name):
                start = getattr(node, "init", None)
                self._declare(name, self._initial(kind, start), kind)
            case ast.ConstDeclaration(kind, name, start):
                self._declare(name, self.typed(kind, start))
            case ast.AliasDeclaration(name, value):
                self._declare(name, self.value(value))
            case ast.MeasureStatement(ast.MeasureExpression() as measure, target):
                self._measure(measure, target)
            case ast.Assignment():
                self._assign(node)
            case ast.Reset(operand):
                self.steps += [Step(Reset(), (qubit,)) for qubit in self._qubits(operand)]
            case ast.ExpressionStatement(expression):
                self.value(expression)
            case ast.Block(body) | ast.Box(_, body):
                return self._block(body)
            case ast.If(condition, then_body, else_body):
                return self._block(
                    then_body if self.typed(ast.BoolType(), condition) else else_body
                )
            case ast.Switch(target, cases, default):
                key = self.integer(target)
                bodies = (case.body for case in cases if key in map(self.integer, case.values))
                return self._block(next(bodies, default or []))
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.Return(value):
                self._returned = self._initial(self._return_type, value)
                return node
            case ast.Break() | ast.Continue() | ast.End():
                return node
            case _ if not isinstance(node, _TIMING + _PULSES):
                raise InputError("this statement is neither a gate nor a constant. Leave it out.")
        return None

    def _block(
        self, body: Sequence[ast.Statement], names: dict[str, Variable] | None = None
    ) -> Jump:
        outer, self.scope = self.scope, self.scope.new_child(names)
        jump = self.run(body)
        self.scope = outer
        return jump

    def _loop(self, node: ast.For | ast.While) -> Jump:
        rounds: Iterable[dict[str, Variable]]
        repeats = self._repeats
        if isinstance(node, ast.While):
            rounds = self._while(node)
        else:
            over = node.iterable
            values = self.span(over) if isinstance(over, ast.Range) else self.value(over)
            if isinstance(node.type, ast.FloatType | ast.AngleType):
                self._spend(0, ahead=len(values))
                values = [1.0 * value for value in values]
            rounds = ({node.variable.name: Variable(value, node.type)} for value in values)
            self._repeats *= len(values)
        for names in rounds:
            self._spend(1, ahead=1 + len(node.body))
            if (jump := self._block(node.body, names)) and not isinstance(jump, ast.Continue):
                self._repeats = repeats
                return None if isinstance(jump, ast.Break) else jump
        self._repeats = repeats
        return None

    def _while(self, node: ast.While) -> Iterable[dict[str, Variable]]:
        for _ in range(_MAX_WHILE):
            if not self.typed(ast.BoolType(), node.condition):
                return
            yield {}
        raise InputError(f"this loop still runs after {_MAX_WHILE:,} rounds. Make it end.")

    def _spend(self, work: int, ahead: int = 0) -> None:
        """Stop at too much work, also when it is only foreseen for each round of the loops."""
        self._work += work
        if max(self._work, ahead * self._repeats) > MAX_UNROLLED:
            raise InputError(f"it {TOO_LONG}")

    def _declare(self, name: ast.Identifier, value: Any, kind: ast.Type | None = None) -> None:
        if name.name in self.scope.maps[0]:
            raise InputError(f"{name.name!r} is declared twice. Rename one.")
        self.scope[name.name] = Variable(value, kind)

    def _new(self, kind: type, size: ast.Expression | None) -> Any:
        count = 1 if size is None else self.integer(size)
        if not 0 <= count <= MAX_REGISTER_SIZE:
            raise InputError(f"a register holds 0 to {MAX_REGISTER_SIZE:,} bits, not {count:,}.")
        self._spend(count)
        return [kind() for _ in range(count)]

    def _initial(self, kind: ast.Type, start: Any) -> Any:
        if isinstance(start, ast.MeasureExpression):
            return self._measure(start, None)
        if start is not None:
            return self.typed(kind, start)
        if isinstance(kind, ast.BitType):
            self.clbits += (bits := self._new(Clbit, kind.size))
            return bits
        return (
            self._new(type(None), kind.dimensions[0]) if isinstance(kind, ast.ArrayType) else None
        )

    def _assign(self, node: ast.Assignment) -> None:
        target: Any = node.target
        value: Any = node.value
        if operator := node.op.value.removesuffix("="):
            value = ast.BinaryExpression(ast.BinaryOperator(operator), target, value)
        indices = getattr(target, "indices", [])
        variable = self.variable(target.name.name if indices else target.name)
        if variable.type is None:
            raise InputError("a constant, an input or a qubit cannot change. Use a variable.")
        if not indices:
            variable.value = self.typed(variable.type, value)
            return
        [[index]] = indices
        kind = getattr(variable.type, "base", ast.BoolType())
        variable.value[self.integer(index)] = self.typed(kind, value)

    def _measure(self, node: ast.MeasureExpression, target: Any) -> list[Clbit]:
        qubits = self._qubits(node.operand)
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
