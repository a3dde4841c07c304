"""Calls of OpenQASM 3 gates and subroutines, written out in standard gates."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from openqasm3 import ast
from qiskit.circuit import ParameterExpression, Qubit

from qnfl_qiskit.data.io.qasm.gates import LIBRARY, Step, controlled, inverted, raised
from qnfl_qiskit.data.io.qasm.program import Jump, Program
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError


class Unroller(Program):
    """`phase_line` is the first line that depends on the global phase of U, u2 or u3."""

    def __init__(self) -> None:
        super().__init__()
        self.phase_line = 0
        self._phase_shows_at = 0
        self._gates: dict[str, ast.QuantumGateDefinition] = {}
        self._sizes: dict[str, int] = {}  # of all that has been defined or used

    def _statement(self, node: ast.Statement) -> Jump:
        match node:
            case ast.QuantumGate(modifiers, name, arguments, operands):
                self._call(name.name, modifiers, arguments, operands)
            case ast.QuantumPhase(modifiers, argument, operands):
                self._call("gphase", modifiers, [argument], operands)
            case ast.QuantumGateDefinition(name) | ast.SubroutineDefinition(name):
                self._define(name.name, node)
            case _:
                return super()._statement(node)
        return None

    def _define(self, name: str, node: Any) -> None:
        size = 1 + sum(self._sizes.setdefault(call, 1) for call in _called(node))
        is_gate = isinstance(node, ast.QuantumGateDefinition)
        if name in (self._sizes if is_gate else self.functions):
            raise InputError(f"{name!r} is used or defined before this definition. Rename it.")
        self._sizes[name] = size
        if is_gate:
            self._gates[name] = node
        else:
            self.functions[name] = partial(self._subroutine, node)

    def _call(self, name: str, modifiers: list, arguments: list, operands: list) -> None:
        if name in self._gates:
            angle_count, width = len(self._gates[name].arguments), len(self._gates[name].qubits)
        elif name in LIBRARY:
            angle_count, width = LIBRARY[name].num_params, LIBRARY[name].num_qubits
        else:
            raise InputError(f"the gate {name!r} is not defined. Define it before this line.")
        changes = [(modifier.modifier.name, self._strength(modifier)) for modifier in modifiers]
        width += sum(count for kind, count in changes if kind.endswith("ctrl"))
        has_spare_qubits = name == "gphase" and len(operands) > width
        if len(arguments) != angle_count or (len(operands) != width and not has_spare_qubits):
            raise InputError(
                f"{name!r} takes {counted(angle_count, 'angle')} and {counted(width, 'qubit')} "
                f"here, and has {len(arguments)} and {len(operands)}. Correct the call."
            )
        angles = [self.real(argument) for argument in arguments]
        registers = [self._qubits(operand) for operand in operands[:width]]
        lengths = {len(register) for register in registers} - {1}
        if len(lengths) > 1:
            raise InputError("these registers differ in size. Give their qubits one by one.")
        for place in range(max(lengths, default=1)):
            qubits = tuple(register[place % len(register)] for register in registers)
            if len(set(qubits)) < width:
                raise InputError(f"{name!r} is given the same qubit twice. Correct the call.")
            self._spend(place > 0, ahead=self._sizes.setdefault(name, 1))
            self.steps.extend(self._modified(name, angles, changes, qubits))

    def _strength(self, modifier: ast.QuantumGateModifier) -> Any:
        if modifier.argument is None:
            return 1
        if modifier.modifier.name == "pow":
            return self.real(modifier.argument)
        if (count := self.integer(modifier.argument)) < 1:
            raise InputError(f"a gate cannot have {count} controls. Give 1 or more.")
        return count

    def _modified(
        self, name: str, angles: list, changes: list[tuple[str, Any]], qubits: tuple[Qubit, ...]
    ) -> list[Step]:
        if not changes:
            return self._plain(name, angles, qubits)
        (kind, strength), *inner = changes
        if kind == "inv":
            return inverted(self._modified(name, angles, inner, qubits))
        if kind == "pow" and not isinstance(strength, ParameterExpression) and strength % 1 == 0:
            steps = self._modified(name, angles, inner, qubits)
            work = len(steps) * abs(int(strength))
            self._spend(work, ahead=work)
            return (inverted(steps) if strength < 0 else steps) * abs(int(strength))
        count = 0 if kind == "pow" else strength
        outer, self._phase_shows_at = self._phase_shows_at, self.line
        steps = self._modified(name, angles, inner, qubits[count:])
        self._phase_shows_at = outer
        if kind == "pow":
            return raised(steps, qubits, strength)
        return controlled(steps, qubits[:count], on_zero=kind == "negctrl")

    def _plain(self, name: str, angles: list, qubits: tuple[Qubit, ...]) -> list[Step]:
        if (gate := self._gates.get(name)) is None:
            if name in ("U", "u2", "u3"):
                self.phase_line = self.phase_line or self._phase_shows_at
            return [Step(LIBRARY[name].constructor(*angles), qubits)]
        bound = zip([*gate.arguments, *gate.qubits], [*angles, *qubits], strict=True)
        outer, self.steps = self.steps, []
        self._body(gate.body, bound)
        steps, self.steps = self.steps, outer
        if {qubit for step in steps for qubit in step.qubits + step.controls} - set(qubits):
            raise InputError(f"{name!r} acts on a qubit that is not its argument. Make it one.")
        return steps

    def _subroutine(self, node: ast.SubroutineDefinition, arguments: list[ast.Expression]) -> Any:
        self._spend(1, ahead=self._sizes[node.name.name])
        if len(arguments) != len(node.arguments):
            wanted = counted(len(node.arguments), "argument")
            raise InputError(f"{node.name.name!r} takes {wanted}. Correct the call.")
        bound = list(map(self._argument, node.arguments, arguments))
        outer, self._return_type, self._returned = self._return_type, node.return_type, None
        self._body(node.body, bound)
        self._return_type = outer
        return self._returned

    def _argument(self, formal: Any, actual: ast.Expression) -> tuple[ast.Identifier, Any, Any]:
        if isinstance(formal, ast.QuantumArgument):
            qubits, size = self._qubits(actual), self.integer(formal.size) if formal.size else 1
            if len(qubits) != size:
                raise InputError(
                    f"{formal.name.name!r} takes {counted(size, 'qubit')}. Give as many."
                )
            return formal.name, qubits, None
        if formal.access is ast.AccessControl.mutable and not isinstance(actual, ast.Identifier):
            raise InputError("a part of an array cannot be mutable here. Pass the whole array.")
        return formal.name, self.typed(formal.type, actual), formal.type

    def _body(self, body: list, bound: Iterable[tuple]) -> None:
        """Run a body that sees its arguments and the global names, but not its caller's."""
        scope, line = self.scope, self.line
        self.scope = ChainMap({}, *scope.maps[-2:])
        for declaration in bound:
            self._declare(*declaration)
        if isinstance(self.run(body), ast.EndStatement):
            raise InputError("'end' stands inside a definition. Use 'return'.")
        self.scope, self.line = scope, line


def _called(node: Any) -> Iterator[str]:
    """Yield the name in each call of a gate or function."""
    if isinstance(node, ast.QuantumGate | ast.FunctionCall):
        yield node.name.name
    if isinstance(node, ast.QASMNode | list | tuple):
        for part in vars(node).values() if isinstance(node, ast.QASMNode) else node:
            yield from _called(part)
