"""One partition's waiting entries, on disk. It is only a cache: any committed state of it can be brought up to date."""

import logging
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -16384;
    CREATE TABLE IF NOT EXISTS entry (at INTEGER PRIMARY KEY, id, is_label, time, released DEFAULT 0, body);
    CREATE INDEX IF NOT EXISTS by_id ON entry (id, is_label, time);
    CREATE INDEX IF NOT EXISTS by_time ON entry (time);
    CREATE TABLE IF NOT EXISTS reading AS SELECT 0 AS position;
"""
_ROWS = "SELECT at, id, is_label, time, released FROM entry e"
_NEAR = "id = :id AND time BETWEEN :time - :wait AND :time + :wait"

log = logging.getLogger(__name__)


class Row(NamedTuple):
    offset: int
    id: bytes
    is_label: bool
    time_ms: int
    released: bool


class Store:
    def __init__(self, path: Path | None = None) -> None:
        """With no path, a temporary file that the system removes however the process ends."""
        self._db = sqlite3.connect(path or "", timeout=0, check_same_thread=False)
        try:
            self._db.executescript(_SCHEMA)
        except sqlite3.Error:
            self._db.close()
            raise

    def position(self) -> int:
        return int(self._db.execute("SELECT position FROM reading").fetchone()[0])

    def oldest(self, default: int) -> int:
        return int(self._db.execute("SELECT coalesce(min(at), ?) FROM entry", [default]).fetchone()[0])

    def add(self, entries: Iterable[tuple[int, bytes | None, bool, int, bytes]]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO entry (at, id, is_label, time, body) VALUES (?,?,?,?,?)", entries)

    def release(self, offsets: Iterable[int]) -> None:
        """The entry stays until it expires, so that its id is not learned again."""
        self._db.executemany("UPDATE entry SET released = 1, body = NULL WHERE at = ?", zip(offsets))

    def remove(self, offsets: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM entry WHERE at = ?", zip(offsets))

    def keep_only(self, first: int, stop: int) -> None:
        self._db.execute("DELETE FROM entry WHERE at < ? OR at >= ?", [first, stop])

    def body(self, offset: int) -> bytes:
        return bytes(self._db.execute("SELECT body FROM entry WHERE at = ?", [offset]).fetchone()[0])

    def repeats(self, first: int, stop: int) -> list[Row]:
        """The entries in this range whose id an earlier entry has."""
        earlier = "SELECT 1 FROM entry WHERE id = e.id AND at < e.at"
        return self._rows(
            f"WHERE at >= :first AND at < :stop AND EXISTS ({earlier}) ORDER BY at", first=first, stop=stop
        )

    def due(self, time_ms: int, offset: int, wait_ms: int, limit: int) -> list[Row]:
        """The oldest entries from before this time and offset, except labels that will leave with their events."""
        event = (
            "SELECT 1 FROM entry WHERE id = e.id AND is_label = 0 AND time BETWEEN e.time - :wait AND e.time + :wait"
        )
        where = f"WHERE time < :time AND +at < :at AND NOT (is_label AND EXISTS ({event}))"
        return self._rows(f"{where} ORDER BY time LIMIT :limit", time=time_ms, at=offset, wait=wait_ms, limit=limit)

    def event_before(self, row: Row, wait_ms: int) -> Row | None:
        """An event with this id, earlier in the log and within the wait."""
        where = f"WHERE is_label = 0 AND {_NEAR} AND +at < :at LIMIT 1"
        return next(iter(self._rows(where, id=row.id, time=row.time_ms, wait=wait_ms, at=row.offset)), None)

    def labels(self, event: Row, wait_ms: int) -> list[int]:
        """The offsets of its labels, from first to last."""
        query = f"SELECT at FROM entry WHERE is_label = 1 AND {_NEAR} ORDER BY time, at"
        return [at for (at,) in self._db.execute(query, {"id": event.id, "time": event.time_ms, "wait": wait_ms})]

    def commit(self, position: int) -> None:
        self._db.execute("UPDATE reading SET position = ?", [position])
        self._db.commit()

    def rollback(self) -> None:
        self._db.rollback()

    def close(self) -> None:
        self._db.close()

    def _rows(self, clauses: str, **values: object) -> list[Row]:
        return list(map(Row._make, self._db.execute(f"{_ROWS} {clauses}", values)))


class Stores:
    """A process's stores. They outlast its connections, so that an interruption costs no rebuild."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._open: dict[str, Store] = {}

    def take(self, names: list[str]) -> list[Store]:
        """These and no others, as they were last committed."""
        for name in self._open.keys() - set(names):
            self._open.pop(name).close()
        for name in names:
            if name in self._open:
                self._open[name].rollback()
            else:
                self._open[name] = _open(self._folder / f"{name}.sqlite") if self._folder else Store()
        return [self._open[name] for name in names]

    def close(self) -> None:
        self.take([])


def _open(path: Path) -> Store:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        return Store(path)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            log.warning("another process has %s open: rebuilding it in a temporary file", path)
            return Store()
        if error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            raise
    log.warning("%s is damaged: rebuilding it", path)
    path.unlink()
    return Store(path)
