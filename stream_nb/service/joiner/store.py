"""A partition's waiting entries, in SQLite. A store is only a cache: the join topic can bring it up to date."""

import logging
import re
import sqlite3
from collections.abc import Iterable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

_VERSION = 1
LATE_MS = 60_000
_LATE = f"e.is_label = 0 AND e.time - e.own > {LATE_MS}"  # keeps live events out of the index `late`
_PRAGMAS = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -16384;
"""
_SCHEMA = f"""
    DROP TABLE IF EXISTS entry;
    DROP TABLE IF EXISTS reading;
    CREATE TABLE entry (at INTEGER PRIMARY KEY, id, is_label, time, own, released DEFAULT 0, body);
    CREATE INDEX by_id ON entry (id, is_label, time);
    CREATE INDEX by_time ON entry (time);
    CREATE INDEX labels ON entry (time) WHERE is_label = 1;
    CREATE INDEX late ON entry (own) WHERE {_LATE.replace("e.", "")};
    CREATE TABLE reading AS SELECT 0 AS position;
    PRAGMA user_version = {_VERSION};
"""
_ROWS = "SELECT at, id, is_label, time, own, released FROM entry e"
_SENT_NEAR = "time BETWEEN :time - :wait AND :time + :wait"
# An event and a label pair if either their records' times or their own are within the wait.
_NEAR = f"id = :id AND ({_SENT_NEAR} OR own BETWEEN :own - :wait AND :own + :wait)"
_HAS_EVENT = f"EXISTS (SELECT 1 FROM entry WHERE is_label = 0 AND {re.sub(':(?!wait)', 'e.', _NEAR)})"
_BACKFILLED = f"{_LATE} AND e.time - e.own > :wait AND e.time > :since"
_BACKFILL_PAIRS = f"""
    FROM entry e INDEXED BY late CROSS JOIN entry l INDEXED BY by_id
    WHERE {_BACKFILLED} AND l.id = e.id AND l.is_label = 1 AND l.own < l.time AND abs(l.own - e.own) <= :wait
"""

log = logging.getLogger(__name__)


class StoredEntry(NamedTuple):
    offset: int
    id: bytes
    is_label: bool
    time_ms: int
    own_ms: int
    released: bool


class LabelStatus(IntEnum):
    """What has become of a waiting label so far."""

    REFUSED = 0
    UNMATCHED = 1
    PAIRED = 2


class LabelTimes(NamedTuple):
    own_ms: int  # the label's "timestamp" field
    sent_ms: int  # the record time of the label or of its event, whichever is later


class BackfillPairs(NamedTuple):
    """A summary of the backfilled events that pair with a label by their own timestamps."""

    total: int
    last_sent_ms: int
    oldest_ms: list[int]  # the own times of the first two events
    newest: list[LabelTimes]  # the last two labels


class EntryStore:
    def __init__(self, path: Path | None = None) -> None:
        """With no path, a temporary file that the system removes however the process ends."""
        self._db = sqlite3.connect(path or "", timeout=0, check_same_thread=False)
        try:
            self._db.executescript(_PRAGMAS)
            if self._value("PRAGMA user_version") != _VERSION:
                self._db.executescript(_SCHEMA)
        except sqlite3.Error:
            self._db.close()
            raise

    def position(self) -> int:
        return self._value("SELECT position FROM reading")

    def oldest(self, default: int) -> int:
        return self._value("SELECT coalesce(min(at), :default) FROM entry", default=default)

    def add(self, entries: Iterable[tuple[int, bytes | None, bool, int, int | None, bytes]]) -> None:
        columns, values = "at, id, is_label, time, own, body", "?1, ?2, ?3, ?4, coalesce(?5, ?4), ?6"
        self._db.executemany(f"INSERT OR IGNORE INTO entry ({columns}) VALUES ({values})", entries)

    def release(self, offsets: Iterable[int]) -> None:
        """Mark events as written. Their entries stay until they expire, so that their ids are not learned again."""
        self._db.executemany("UPDATE entry SET released = 1, body = NULL WHERE at = ?", zip(offsets))

    def remove(self, offsets: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM entry WHERE at = ?", zip(offsets))

    def keep_only(self, first: int, stop: int) -> None:
        self._db.execute("DELETE FROM entry WHERE at < ? OR at >= ?", [first, stop])

    def body(self, offset: int) -> bytes:
        return bytes(self._db.execute("SELECT body FROM entry WHERE at = ?", [offset]).fetchone()[0])

    def entry(self, offset: int) -> StoredEntry:
        return self._rows("WHERE at = :at", at=offset)[0]

    def repeats(self, first: int, stop: int) -> list[StoredEntry]:
        """The entries in this range whose id an earlier entry has."""
        earlier = "SELECT 1 FROM entry WHERE id = e.id AND at < e.at"
        return self._rows(
            f"WHERE at >= :first AND at < :stop AND EXISTS ({earlier}) ORDER BY at", first=first, stop=stop
        )

    def due(self, time_ms: int, offset: int, wait_ms: int, limit: int) -> list[StoredEntry]:
        """The oldest entries from before this time and offset, except labels that will leave with their events."""
        where = f"WHERE time < :time AND +at < :at AND NOT (is_label AND {_HAS_EVENT})"
        return self._rows(f"{where} ORDER BY time LIMIT :limit", time=time_ms, at=offset, wait=wait_ms, limit=limit)

    def event_before(self, row: StoredEntry, wait_ms: int) -> StoredEntry | None:
        """An event at an earlier offset: for a label, the event that it labels; for an event, one that it repeats."""
        near = _NEAR if row.is_label else f"id = :id AND {_SENT_NEAR}"
        where = f"WHERE is_label = 0 AND {near} AND +at < :at LIMIT 1"
        return next(iter(self._rows(where, **_match_parameters(row, wait_ms), at=row.offset)), None)

    def labels(self, event: StoredEntry, wait_ms: int) -> list[int]:
        """The offsets of the event's labels, ordered by the labels' own times."""
        query = f"SELECT at FROM entry INDEXED BY by_id WHERE is_label = 1 AND {_NEAR} ORDER BY own, at"
        return [at for (at,) in self._db.execute(query, _match_parameters(event, wait_ms))]

    def has_label_before(self, event: StoredEntry, offset: int, wait_ms: int) -> bool:
        query = f"SELECT EXISTS (SELECT 1 FROM entry INDEXED BY by_id WHERE is_label = 1 AND {_NEAR} AND at < :at)"
        return bool(self._value(query, **_match_parameters(event, wait_ms), at=offset))

    def held(self, limit: int) -> list[StoredEntry]:
        """The oldest events that have not been released."""
        return self._rows("WHERE is_label = 0 AND NOT released ORDER BY time LIMIT :limit", limit=limit)

    def count_held(self) -> int:
        return self._value("SELECT count(*) FROM entry WHERE is_label = 0 AND released = 0")

    def holds_backfill(self, wait_ms: int) -> bool:
        query = f"SELECT EXISTS (SELECT 1 FROM entry e INDEXED BY late WHERE {_BACKFILLED} AND NOT released)"
        return bool(self._value(query, since=-1, wait=wait_ms))

    def label_statuses(self, since_ms: int, wait_ms: int) -> Iterator[tuple[int, LabelStatus]]:
        """Each label's time and status, newest first. Of the labels before `since_ms`, only the paired ones."""
        status = f"CASE WHEN length(body) = 0 THEN 0 WHEN {_HAS_EVENT} THEN 2 ELSE 1 END"
        query = f"SELECT time, {status} AS status FROM entry e WHERE is_label = 1 ORDER BY time DESC, status DESC"
        rows = self._db.execute(query, {"wait": wait_ms})
        return (
            (time_ms, LabelStatus(status))
            for time_ms, status in rows
            if time_ms >= since_ms or status == LabelStatus.PAIRED
        )

    def backfill_pairs(self, since_ms: int, wait_ms: int) -> BackfillPairs:
        def select(columns: str, order: str = "") -> sqlite3.Cursor:
            return self._db.execute(f"SELECT {columns} {_BACKFILL_PAIRS} {order}", {"since": since_ms, "wait": wait_ms})

        count, last_sent_ms = select("count(*), coalesce(max(max(e.time, l.time)), 0)").fetchone()
        oldest_ms = [own_ms for (own_ms,) in select("e.own", "ORDER BY 1 LIMIT 2")]
        newest = select("l.own, max(e.time, l.time)", "ORDER BY 1 DESC, 2 DESC LIMIT 2")
        return BackfillPairs(count, last_sent_ms, oldest_ms, list(map(LabelTimes._make, newest)))

    def newest_backfill_ms(self, since_ms: int, wait_ms: int) -> int:
        """The latest own time among backfilled events sent after `since_ms`, or -1."""
        query = f"SELECT coalesce(max(own), -1) FROM entry e INDEXED BY late WHERE {_BACKFILLED}"
        return self._value(query, since=since_ms, wait=wait_ms)

    def newest_late_ms(self, until_ms: int) -> int:
        """The latest own time, up to `until_ms`, among events that were sent well after it; or -1."""
        query = f"SELECT own FROM entry e INDEXED BY late WHERE {_LATE} AND own <= :until ORDER BY own DESC LIMIT 1"
        return self._value(f"SELECT coalesce(({query}), -1)", until=until_ms)

    def newest_event_ms(self, until_ms: int) -> int:
        """The latest own time of any event, up to `until_ms`; or -1."""
        query = "SELECT coalesce(max(own), -1) FROM entry WHERE is_label = 0 AND own <= :until"
        return self._value(query, until=until_ms)

    def backfill_events(
        self, backfill: tuple[int, int, int, int], offset: int, wait_ms: int, limit: int
    ) -> list[StoredEntry]:
        """The oldest events of a backfill, from before this offset, that have not been released."""
        where = f"{_BACKFILLED} AND time <= :until AND own >= :first AND own < :stop AND at < :at AND NOT released"
        bounds = dict(zip(("since", "until", "first", "stop"), backfill, strict=True))
        clauses = f"INDEXED BY late WHERE {where} ORDER BY own LIMIT :limit"
        return self._rows(clauses, **bounds, at=offset, wait=wait_ms, limit=limit)

    def commit(self, position: int) -> None:
        self._db.execute("UPDATE reading SET position = ?", [position])
        self._db.commit()

    def rollback(self) -> None:
        self._db.rollback()

    def close(self) -> None:
        self._db.close()

    def _value(self, query: str, **values: object) -> int:
        return int(self._db.execute(query, values).fetchone()[0])

    def _rows(self, clauses: str, **values: object) -> list[StoredEntry]:
        return list(map(StoredEntry._make, self._db.execute(f"{_ROWS} {clauses}", values)))


def _match_parameters(row: StoredEntry, wait_ms: int) -> dict[str, object]:
    return {"id": row.id, "time": row.time_ms, "own": row.own_ms, "wait": wait_ms}


class EntryStores:
    """A process's stores. They stay open across connections, so that an interruption causes no rebuild."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._open: dict[str, EntryStore] = {}

    def take(self, names: list[str]) -> list[EntryStore]:
        """The named stores, rolled back to their last commits. All other stores are closed."""
        for name in self._open.keys() - set(names):
            self._open.pop(name).close()
        for name in names:
            if name in self._open:
                self._open[name].rollback()
            else:
                self._open[name] = _open(self._folder / f"{name}.sqlite") if self._folder else EntryStore()
        return [self._open[name] for name in names]

    def close(self) -> None:
        self.take([])


def _open(path: Path) -> EntryStore:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        return EntryStore(path)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            log.warning("another process has %s open: rebuilding it in a temporary file", path)
            return EntryStore()
        if error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            raise
    log.warning("%s is damaged: rebuilding it", path)
    path.unlink()
    return EntryStore(path)
