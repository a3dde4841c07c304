"""A study's trials in SQLite, a row each. A transaction is whole or absent, whatever happens."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from qnfl_qiskit.backends.names import Backend
from qnfl_qiskit.studies.trials import Measures, Point, Trial
from qnfl_qiskit.support.errors import InputError, RunError

STORE = "trials.sqlite"

_WAIT_SECONDS = 60
_PAGE_ROWS = 1000
_POINT, _MEASURES = ", ".join(Point._fields), ", ".join(Measures._fields)
_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS points (id INTEGER PRIMARY KEY, {_POINT}, backend_settings);
CREATE TABLE IF NOT EXISTS trials (
    point REFERENCES points, repetition, {_MEASURES}, PRIMARY KEY (point, repetition)
) WITHOUT ROWID;
COMMIT;
"""


class Store:
    """Only the process that holds the folder's lock writes. Anyone may read."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.executescript(_SCHEMA)
        self._ids = self._read_ids()

    @property
    def points(self) -> list[Point]:
        """All points, in the order of their keys, however the study grew."""
        return list(self._ids)

    def check_backends(self, backends: Mapping[str, Backend]) -> None:
        """Refuse a backend that has changed since it gave stored trials."""
        rows = self._connection.execute(
            "SELECT DISTINCT backend, backend_settings FROM points "
            "WHERE EXISTS (SELECT 1 FROM trials WHERE point = id)"
        )
        for name, stored in rows.fetchall():
            if name in backends and stored != _settings(backends[name]):
                raise InputError(
                    f"The stored trials of the backend {name!r} ran with {stored}, and it now has "
                    f"{_settings(backends[name])}. Nothing was changed. Give the new settings "
                    "another name, or use another folder."
                )

    def add_points(self, points: Iterable[Point], backends: Mapping[str, Backend]) -> None:
        self.check_backends(backends)
        marks = ", ".join("?" * len(Point._fields))
        with self._connection:
            new = [point for point in points if point not in self._ids]
            self._connection.executemany(f"INSERT INTO points ({_POINT}) VALUES ({marks})", new)
            self._connection.executemany(
                "UPDATE points SET backend_settings = :settings "
                "WHERE backend = :name AND backend_settings IS NOT :settings",
                [{"name": name, "settings": _settings(each)} for name, each in backends.items()],
            )
        self._ids = self._read_ids()

    def add(self, finished: Iterable[tuple[Trial, Measures]]) -> None:
        marks = ", ".join("?" * (2 + len(Measures._fields)))
        rows = [(self._ids[trial.point], trial.repetition, *each) for trial, each in finished]
        with self._connection:
            self._connection.executemany(f"INSERT INTO trials VALUES ({marks})", rows)

    def done(self, point: Point, repetitions: int) -> bytearray:
        """Return 1 for each of the first `repetitions` that is stored, and 0 for the others."""
        flags = bytearray(repetitions)
        query = "SELECT repetition FROM trials WHERE point = ? AND repetition < ?"
        for (repetition,) in self._connection.execute(query, (self._ids[point], repetitions)):
            flags[repetition] = 1
        return flags

    def read(self, point: Point, columns: Iterable[str]) -> Iterator[tuple]:
        """Yield these columns of the point's trials, in the order of their repetitions.

        They are fetched a page at a time, since an open query would keep the writer out.
        """
        query = (
            f"SELECT repetition, {', '.join(columns)} FROM trials "
            f"WHERE point = ? AND repetition > ? ORDER BY repetition LIMIT {_PAGE_ROWS}"
        )
        last = -1
        while page := self._connection.execute(query, (self._ids[point], last)).fetchall():
            yield from (row[1:] for row in page)
            last = page[-1][0]

    def _read_ids(self) -> dict[Point, int]:
        rows = self._connection.execute(f"SELECT id, {_POINT} FROM points ORDER BY {_POINT}")
        return {Point(*row[1:]): row[0] for row in rows}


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


def _settings(backend: Backend) -> str:
    return json.dumps(backend.identity, sort_keys=True)
