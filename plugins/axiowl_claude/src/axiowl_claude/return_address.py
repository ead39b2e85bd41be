"""Sockets on which the courier hears back from Claude Code: holds, drops, and the model's own replies.

Each sender has one, because Claude Code limits the rate of messages by return address.
"""

from __future__ import annotations

import atexit
import hashlib
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from axiowl.reading import json_object

from . import envelope
from .sessions import Session

Frame = dict[str, Any]

KEEP_FOR = 3600.0
"""After this long without traffic, Claude Code tells a model that answers here that nobody listens."""
_LONGEST_FRAME = 4 * envelope.MAX_FRAME_CHARACTERS

_open: dict[Path, ReturnAddress] = {}
_lock = threading.Lock()


class ReturnAddress:
    def __init__(self, path: Path, on_message: Callable[[str, Frame], None]) -> None:
        self.address = envelope.address(str(path))
        self.statuses: dict[str, Frame] = {}
        """Claude Code's latest word on each message, by id. It says nothing of one that it accepts."""
        self.known_to: dict[int, Session] = {}
        self.used_at = time.monotonic()
        self._path = path
        self._on_message = on_message
        self._closed = False
        self._listener = _unix_socket()
        path.unlink(missing_ok=True)  # A killed courier left it.
        self._listener.bind(str(path))
        path.chmod(0o600)
        self._inode = path.stat().st_ino
        self._listener.listen(128)
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self) -> None:
        self._closed = True
        with suppress(OSError), _unix_socket() as last:
            if self._path.stat().st_ino == self._inode:  # Or else it is the next courier's.
                last.connect(str(self._path))  # Closing a socket does not wake the thread that accepts on it.
                self._path.unlink()

    def _serve(self) -> None:
        with self._listener:
            while not self._closed:
                connection, _ = self._listener.accept()
                connection.settimeout(5)
                try:
                    with connection, connection.makefile("rb") as lines:
                        while line := lines.readline(_LONGEST_FRAME):
                            self._take(json_object(line))
                except Exception:
                    traceback.print_exc()  # To the courier's log. Other messages still need this socket.

    def _take(self, frame: Frame) -> None:
        if frame.get("type") == "user":
            self.used_at = time.monotonic()
            self._on_message(self.address, frame)
        elif frame.get("action") == "peer_message_status":
            batch = frame.get("dropped_msg_ids")
            for message_id in [frame.get("orig_msg_id"), *(batch if isinstance(batch, list) else [])]:
                self.statuses[str(message_id)] = frame


def _unix_socket() -> socket.socket:
    if sys.platform == "win32":
        raise OSError("Windows has no Unix sockets")
    return socket.socket(socket.AF_UNIX)


def open_for(owner: str, session: Session, on_message: Callable[[str, Frame], None]) -> ReturnAddress:
    """The same `owner` gets the same address from the next courier. Claude Code answers only beside its own."""
    path = _path_for(owner, session.socket)
    with _lock:
        if path in _open and not path.exists():
            _open.pop(path).close()
        if path not in _open:
            _open[path] = ReturnAddress(path, on_message)
        _open[path].known_to[session.pid] = session
        _open[path].used_at = time.monotonic()
        return _open[path]


@lru_cache
def _path_for(owner: str, inbox: str) -> Path:
    return Path(inbox).with_name(f"owl{hashlib.sha256(owner.encode()).hexdigest()[:8]}.sock")


def status_of(message_id: str) -> Frame | None:
    return next(filter(None, (each.statuses.get(message_id) for each in list(_open.values()))), None)


@atexit.register
def _close_all() -> None:
    for each in list(_open.values()):
        each.close()


def tend() -> float | None:
    with _lock:
        for path, each in list(_open.items()):
            unused_for = time.monotonic() - each.used_at
            has_peers = any(os.path.exists(session.record) for session in each.known_to.values())
            # A chat's last words come as it exits, and the next check reads them.
            if unused_for > (KEEP_FOR if has_peers else 20):
                _open.pop(path).close()
        return 20 if _open else None
