"""The places of a run or a study. They are kept, so that a number means the same after a resume."""

import json
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qnfl_qiskit.backends.packing.limits import ChipLimits
from qnfl_qiskit.compiling.footprint import Footprint, Occupation
from qnfl_qiskit.compiling.native import CircuitCost, circuit_cost, fault_of
from qnfl_qiskit.compiling.places import Place, find_places
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import write_text

PLACES_FILE = Path("journal", "places.json")
HOME = 0
"""The number of the place that a circuit was compiled for. All others count from 1."""


@dataclass(eq=False)
class Tiling:
    """The places of one footprint by their numbers, the best first."""

    footprint: Footprint
    places: dict[int, Place]


class ChipMap(NamedTuple):
    device: str
    qubits: int
    couplers: list[tuple[int, int]]
    tilings: list[Tiling]

    @classmethod
    def read(cls, folder: Path) -> "ChipMap | None":
        if not (file := folder / PLACES_FILE).exists():
            return None
        try:
            device, qubits, couplers, stored = map(json.loads(file.read_bytes()).get, cls._fields)
            tilings = [
                Tiling(
                    Footprint(each["size"], tuple(map(tuple, each["links"]))),
                    {int(number): tuple(place) for number, place in each["places"].items()},
                )
                for each in stored
            ]
            return cls(device, qubits, list(map(tuple, couplers)), tilings)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{file} is damaged, so nothing was run. Restore it.") from None

    def write(self, folder: Path) -> None:
        tilings = [{**each.footprint._asdict(), "places": each.places} for each in self.tilings]
        (folder / PLACES_FILE).parent.mkdir(parents=True, exist_ok=True)
        write_text(folder / PLACES_FILE, json.dumps({**self._asdict(), "tilings": tilings}))


@dataclass
class _Known:
    """What has been worked out about one compiled circuit."""

    cost: CircuitCost
    occupation: Occupation | None = None
    tiling: Tiling | None = None
    qubits: tuple[int, ...] = ()
    """Its own, in the order of the tiling's roles."""


class Chip:
    """Finds places for compiled circuits when it first meets their footprint."""

    def __init__(self, name: str, target: Target, limits: ChipLimits, folder: Path | None) -> None:
        self.target, self._limits, self._folder = target, limits, folder
        couplers = sorted({tuple(sorted(edge)) for edge in target.build_coupling_map() or ()})
        stored = ChipMap.read(folder) if folder else None
        self._map = stored or ChipMap(name, target.num_qubits, couplers, [])
        self._known: dict[int, _Known] = {}

    def cost(self, circuit: QuantumCircuit) -> CircuitCost:
        return self._about(circuit).cost

    def tiling(self, circuit: QuantumCircuit) -> Tiling | None:
        """Return the circuit's places, or None if there is no second one."""
        known = self._about(circuit)
        if known.occupation is None and self._limits.max_copies != 1:
            known.occupation = own = Occupation.of(circuit, self.target)
            for tiling in self._tilings(own):
                if roles := tiling.footprint.roles_in(own.footprint):
                    known.tiling, known.qubits = tiling, tuple(own.qubits[role] for role in roles)
                    break
        return known.tiling if known.tiling and len(known.tiling.places) > 1 else None

    def moves(self, circuit: QuantumCircuit, number: int) -> dict[int, int]:
        """Map the circuit's qubits to those of one of its places."""
        known = self._about(circuit)
        assert known.tiling is not None
        return dict(zip(known.qubits, known.tiling.places[number], strict=True))

    def success(self, circuit: QuantumCircuit, number: int, target: Target) -> float:
        """Return the circuit's chance to run there without an error, or 0 if a gate is faulty."""
        moves, occupation = self.moves(circuit, number), self._about(circuit).occupation
        assert occupation is not None
        success = 1.0
        for (name, roles), count in occupation.operations.items():
            qubits = tuple(moves[occupation.qubits[role]] for role in roles)
            if fault_of(target, name, qubits):
                return 0.0
            success *= (1 - (getattr(target[name].get(qubits), "error", None) or 0.0)) ** count
        return success

    def save(self) -> None:
        if self._folder is not None and self._map.tilings:
            self._map.write(self._folder)

    def _tilings(self, occupation: Occupation) -> Iterator[Tiling]:
        """Yield the known ones, and then a new one."""
        tilings = self._map.tilings
        yield from tilings
        limits = self._limits
        places = find_places(occupation, self.target, limits.physical_qubits, limits.max_copies)
        first = 1 + sum(len(each.places) for each in tilings)
        tilings.append(Tiling(occupation.footprint, dict(enumerate(places, first))))
        yield tilings[-1]

    def _about(self, circuit: QuantumCircuit) -> _Known:
        if id(circuit) not in self._known:
            self._known[id(circuit)] = _Known(circuit_cost(circuit, self.target))
            weakref.finalize(circuit, self._known.pop, id(circuit))
        return self._known[id(circuit)]
