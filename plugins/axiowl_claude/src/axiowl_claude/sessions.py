"""Running chats. Each process keeps a record in `sessions/<pid>.json`, and leaves it behind when killed."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any, TypeVar

from attrs import frozen

from axiowl import wire
from axiowl.plugin import Status
from axiowl.reading import names_in, read_object

from .home import Home

T = TypeVar("T")
STATUSES: dict[str, Status] = {"idle": "idle", "busy": "busy", "waiting": "waiting_for_approval"}


@frozen(kw_only=True)
class Session:
    record: str
    pid: int
    pid_domain: str
    start_ticks: str
    id: str
    name: str
    cwd: str
    socket: str
    status: Status
    status_at: float
    started_at: float
    headless: bool

    def is_running(self) -> bool:
        return self._process_exists() or self._is_out_of_sight() or self.listens()

    def is_starting(self) -> bool:
        return self.status == "unknown" and time.time() - self.started_at < 30

    def listens(self) -> bool:
        # Opening a Windows pipe would use up the instance that waits for a real peer.
        if self.socket and sys.platform != "win32":
            with suppress(OSError), closing(wire.connect(self.socket, timeout=1)):
                return True
        return False

    def _is_out_of_sight(self) -> bool:
        """In another container or sandbox, where the record is all that we can know of it."""
        if sys.platform != "linux" or not self.pid_domain:
            return False
        with suppress(OSError):
            return not self.pid_domain.endswith(os.readlink("/proc/self/ns/pid"))
        return False

    def _process_exists(self) -> bool:
        if sys.platform == "linux" and self.start_ticks:
            # Exact even when the clock has been set, as it is each time that WSL wakes.
            with suppress(OSError), open(f"/proc/{self.pid}/stat", "rb", buffering=0) as stat:
                fields = stat.read().rpartition(b")")[2].decode().split()
                return fields[0] != "Z" and fields[19] == self.start_ticks
            return False
        import psutil

        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            # A process that began after the record was written only has the same number.
            return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < self.started_at + 5
        return False


def of_process(home: Home, pid: int) -> Session | None:
    return _read(home.place("sessions", f"{pid}.json"))


def recorded(home: Home) -> Iterator[Session]:
    folder = home.place("sessions")
    return filter(None, (_read(os.path.join(folder, name)) for name in names_in(folder, ".json")))


def running(home: Home, wanted: Callable[[Session], bool] = lambda _: True) -> dict[str, Session]:
    """By session id. Where two processes have one chat open, a window comes first, then the latest active."""
    found = sorted(filter(wanted, recorded(home)), key=lambda each: (not each.headless, each.status_at))
    return {session.id: session for session in found if session.is_running()}


def owner(home: Home, session_id: str) -> Session | None:
    return running(home, lambda session: session.id == session_id).get(session_id)


def _read(path: str) -> Session | None:
    record = read_object(path)
    if not record and _was_just_written(path):
        # Taking a half-written record for a closed chat would resume a live one.
        record = wait_for(lambda: read_object(path), 0.5) or {}
    try:
        return Session(
            record=path,
            pid=int(record["pid"]),
            pid_domain=str(record.get("pidDomain", "")),
            start_ticks=str(record.get("procStart", "")),
            id=str(record["sessionId"]),
            name=str(record.get("name") or ""),
            cwd=str(record["cwd"]),
            socket=str(record.get("messagingSocketPath") or ""),
            status=STATUSES.get(record.get("status", ""), "unknown"),
            status_at=record.get("statusUpdatedAt", record["startedAt"]) / 1000,
            started_at=record["startedAt"] / 1000,
            headless=record.get("entrypoint") == "sdk-cli",
        )
    except (LookupError, TypeError, ValueError, OverflowError):
        return None


def _was_just_written(path: str) -> bool:
    with suppress(OSError):
        return time.time() - os.stat(path).st_mtime < 1
    return False


def post(socket: str, frame: dict[str, Any]) -> None:
    """Write one frame to a peer's socket. Nothing comes back on the connection."""
    with closing(wire.connect(socket)) as stream:
        stream.send(encode(frame))


def encode(frame: dict[str, Any]) -> bytes:
    return json.dumps({"msgV": 1, **frame}, ensure_ascii=False).encode() + b"\n"


def wait_for(condition: Callable[[], T | None], seconds: float) -> T | None:
    """Claude Code announces nothing that it writes, so its files are polled."""
    deadline = time.monotonic() + seconds
    pause = 0.02
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 1.2, 0.25)
    return result
