"""The SQLite connection: durable commits, the format check, and errors that a user can act on."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from .. import bell
from ..errors import AxiOwlError
from ..system import private_folder
from . import schema

_BUSY_SECONDS = 60
_ADVICE = {
    sqlite3.SQLITE_FULL: "free some disk space and try again",
    sqlite3.SQLITE_IOERR: "check that its disk has space and works",
    sqlite3.SQLITE_BUSY: "another program holds it; close that program and try again",
    sqlite3.SQLITE_READONLY: "make it and its folder writable",
    sqlite3.SQLITE_CANTOPEN: "make it and its folder writable",
}
_DAMAGED = "it was left as it is; restore it from a backup, or move it away to start with an empty store"


class Database:
    """One connection, shared by the threads of a process."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.path = root / "axiowl.sqlite3"
        self._turn = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._syncs: bool | None = None

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._in_use() as connection:
            return connection.execute(query, values).fetchall()

    def row(self, query: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.rows(query, *values)), None)

    def run(self, statement: str, *values: object) -> sqlite3.Cursor:
        with self.transaction(), self._in_use() as connection:
            return connection.execute(statement, values)

    def insert(self, table: str, columns: Mapping[str, object], *, or_update: str = "") -> int:
        """Add a row. With `or_update`, a row with the same value in that column is updated instead."""
        statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        if or_update:
            changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name != or_update)
            statement += f" ON CONFLICT ({or_update}) DO UPDATE SET {changes}"
        return self.run(statement, *columns.values()).lastrowid or 0

    @contextmanager
    def transaction(self, *, quiet: bool = False, synced: bool = True) -> Iterator[None]:
        """All or nothing; an inner one joins the outer. Unless `quiet`, a change wakes whoever waits.

        One that is not `synced` outlasts any process, but a power cut only once a later one has been.
        """
        with self._in_use() as connection:
            if connection.in_transaction:
                yield
                return
            if synced != self._syncs:
                connection.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
                self._syncs = synced
            before = connection.total_changes
            connection.execute("BEGIN IMMEDIATE")
            try:
                self._refuse_newer_format(connection)
                yield
                connection.commit()
            except BaseException:
                connection.rollback()
                raise
            changed = connection.total_changes != before
        if changed and not quiet:
            bell.ring(self._root)

    def sync(self) -> None:
        """Put every commit so far on the disk, without keeping another process from its own."""
        try:
            # SQLite has no call for this. It holds no lock on its log, so closing the file drops none.
            with suppress(FileNotFoundError), open(f"{self.path}-wal", "r+b", buffering=0) as log:
                os.fsync(log)
        except OSError as error:
            raise self._unusable(error, _ADVICE[sqlite3.SQLITE_IOERR]) from None

    def close(self) -> None:
        with self._turn:
            if self._connection:
                self._connection.close()
                self._connection = self._syncs = None

    @contextmanager
    def _in_use(self) -> Iterator[sqlite3.Connection]:
        with self._turn:
            try:
                self._connection = self._connection or self._open()
                yield self._connection
            except sqlite3.DatabaseError as error:
                if isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError):
                    raise
                raise self._unusable(error, _ADVICE.get(_code(error), _DAMAGED)) from error
            except UnicodeEncodeError:
                raise AxiOwlError("some of the text given is not valid Unicode", "bad_input") from None

    def _open(self) -> sqlite3.Connection:
        try:
            private_folder(self._root)
            if not self.path.exists():
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError as error:
            raise self._unusable(error, "set AXIOWL_HOME to a folder that you can write") from None
        connection = sqlite3.connect(
            self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            connection.row_factory = sqlite3.Row
            connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
            if _version(connection) < schema.VERSION:
                self._migrate(connection)
            self._refuse_newer_format(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _migrate(self, connection: sqlite3.Connection) -> None:
        _use_write_ahead_log(connection)
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for version in range(_version(connection), schema.VERSION):
                for statement in schema.MIGRATIONS[version].split(";"):
                    connection.execute(statement)
                connection.execute("UPDATE format SET oldest_reader = ?", (schema.OLDEST_READER,))
                connection.execute(f"PRAGMA user_version = {version + 1}")

    def _refuse_newer_format(self, connection: sqlite3.Connection) -> None:
        if connection.execute("SELECT oldest_reader FROM format").fetchone()[0] > schema.VERSION:
            raise AxiOwlError(
                f"the store {self.path} needs a newer AxiOwl than this one; upgrade it, or reopen this chat "
                "if you already have",
                "store_too_new",
            )

    def _unusable(self, error: Exception, advice: str) -> AxiOwlError:
        return AxiOwlError(f"cannot use the store {self.path} ({error}): {advice}", "store_unusable")


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # SQLite ignores the busy time-out when several processes make this change at once.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
