"""A study's trials in SQLite, a row each. A transaction is whole or absent, whatever happens."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.grid import grid_options
from qnfl_qiskit.studies.trials import GridPoint, Measures, Trial
from qnfl_qiskit.support.errors import InputError, RunError

STORE = "trials.sqlite"

_WAIT_SECONDS = 60
_PAGE_ROWS = 1000
_SCHEMA = """
BEGIN;
CREATE TABLE IF NOT EXISTS points (id INTEGER PRIMARY KEY, backend);
CREATE TABLE IF NOT EXISTS trials (
    point REFERENCES points, repetition, PRIMARY KEY (point, repetition)
) WITHOUT ROWID;
COMMIT;
"""


class Store:
    """Only the process that holds the folder's lock writes. Anyone may read.

    Writing adds the columns that the store lacks. Until then, and in its older rows, a key has its
    default and a measure is None.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.executescript(_SCHEMA)
        self._read_points()

    @property
    def points(self) -> list[GridPoint]:
        """All points, in the order of their keys, however the study grew."""
        return list(self._ids)

    def check_backends(self, backends: Mapping[str, Backend]) -> None:
        """Refuse a backend that has changed since it gave stored trials."""
        columns = self._select("points", "backend", "backend_settings", "backend_details")
        rows = self._connection.execute(
            f"SELECT DISTINCT {columns} "
            "FROM points WHERE EXISTS (SELECT 1 FROM trials WHERE point = id)"
        )
        for name, settings, details in rows.fetchall():
            stored = {"backend": json.loads(settings), **json.loads(details or "{}")}
            if name in backends and (differences := backends[name].identity.differences(stored)):
                raise InputError(
                    f"The stored trials of the backend {name!r} ran with other settings: "
                    f"{'; '.join(differences)}. Nothing was changed. Give the new settings "
                    "another name, or use another folder."
                )

    def add_points(self, points: Iterable[GridPoint], backends: Mapping[str, Backend]) -> None:
        keys = list(grid_options())
        wanted = {
            "points": [*keys, "backend_settings", "backend_details"],
            "trials": Measures._fields,
        }
        with self._connection as connection:
            connection.execute("BEGIN")
            for table, columns in wanted.items():
                for column in [each for each in columns if each not in self._columns[table]]:
                    connection.execute(f"ALTER TABLE {table} ADD COLUMN [{column}]")
            self._insert(
                "points", keys, [[*each.values()] for each in points if each not in self._ids]
            )
            for name, backend in backends.items():
                parts = backend.identity.settings["backend"], backend.identity.details
                connection.execute(
                    "UPDATE points SET backend_settings = ?2, backend_details = ?3 "
                    "WHERE backend = ?1 AND (backend_settings, backend_details) IS NOT (?2, ?3)",
                    [name, *(json.dumps(part, sort_keys=True) for part in parts)],
                )
        self._read_points()

    def add(self, finished: Iterable[tuple[Trial, Measures]]) -> None:
        rows = [(self._ids[trial.point], trial.repetition, *each) for trial, each in finished]
        with self._connection:
            self._insert("trials", ["point", "repetition", *Measures._fields], rows)

    def done(self, point: GridPoint, repetitions: int) -> bytearray:
        """Return 1 for each of the first `repetitions` that is stored, and 0 for the others."""
        flags = bytearray(repetitions)
        query = "SELECT repetition FROM trials WHERE point = ? AND repetition < ?"
        for (repetition,) in self._connection.execute(query, (self._ids[point], repetitions)):
            flags[repetition] = 1
        return flags

    def has_trials(self, label: tuple[str, str | None]) -> bool:
        """Whether any trial is stored at this value of this key."""
        points = (point for point in self._ids if point[label[0]] == label[1])
        return any(next(self.read(point, ["seed"]), None) for point in points)

    def read(self, point: GridPoint, columns: Iterable[str]) -> Iterator[tuple]:
        """Yield these columns of the point's trials, in the order of their repetitions.

        They are fetched a page at a time, since an open query would keep the writer out.
        """
        query = (
            f"SELECT repetition, {self._select('trials', *columns)} FROM trials "
            f"WHERE point = ? AND repetition > ? ORDER BY repetition LIMIT {_PAGE_ROWS}"
        )
        last = -1
        while page := self._connection.execute(query, (self._ids[point], last)).fetchall():
            yield from (row[1:] for row in page)
            last = page[-1][0]

    def _read_points(self) -> None:
        self._columns = {
            table: {row[1] for row in self._connection.execute(f"PRAGMA table_info({table})")}
            for table in ("points", "trials")
        }
        options = grid_options()
        keys = self._select("points", *options)
        self._ids: dict[GridPoint, int] = {}
        for number, *row in self._connection.execute(
            f"SELECT id, {keys} FROM points ORDER BY {keys}"
        ):
            point = GridPoint(zip(options, row, strict=True))
            takes_shots = point["overlap"] is not None
            for key, option in options.items():
                if point[key] is None and option.format > 1 and option.applies(takes_shots):
                    point[key] = option.default
            self._ids[point] = number

    def _select(self, table: str, *columns: str) -> str:
        return ", ".join(
            f"[{each}]" if each in self._columns[table] else "NULL" for each in columns
        )

    def _insert(self, table: str, columns: list[str], rows: Iterable[Sequence]) -> None:
        names, marks = ", ".join(f"[{each}]" for each in columns), ", ".join("?" * len(columns))
        self._connection.executemany(f"INSERT INTO {table} ({names}) VALUES ({marks})", rows)


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    # The default rollback journal, since a write-ahead log fails on clusters' network disks.
    path = folder / STORE
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS)) as connection:
            yield Store(connection)
    except sqlite3.OperationalError as error:
        raise RunError(
            f"{path} cannot be used ({error}). The trials stored so far are safe. "
            "If the disk is full, free some space; the same command then goes on."
        ) from None
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{path} is damaged ({error}). Restore it, or use another folder."
        ) from None
