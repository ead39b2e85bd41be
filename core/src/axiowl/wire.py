"""Byte streams to local programs, and WebSocket over any of them.

Every `receive` raises `TimeoutError` when nothing comes in time, and `ConnectionError` at the end.
"""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from ._core.programs import command_line
from ._core.system import NO_WINDOW

__all__ = ["Stream", "WebSocket", "claim_stdio", "connect", "spawn"]

_CHUNK = 1 << 18
_LONGEST_SOCKET_PATH = 103


class Stream(Protocol):
    def send(self, data: bytes) -> None: ...

    def receive(self, timeout: float) -> bytes: ...

    def close(self) -> None: ...


def connect(path: str | os.PathLike[str], timeout: float = 10) -> Stream:
    """Connect to a Unix socket, or on Windows to this user's named pipe. Raises `OSError` if nobody listens."""
    if sys.platform == "win32":
        from ._core.windows.named_pipe import NamedPipe

        return NamedPipe(os.fspath(path), timeout)
    else:  # noqa: RET505
        # If a link is too long for a socket's address, what it points to may fit.
        given = os.fsencode(path)
        fits = len(given) <= _LONGEST_SOCKET_PATH
        return _Socket(given if fits else min(given, os.path.realpath(given), key=len), timeout)


def claim_stdio() -> tuple[int, int]:
    """Take this process's input and output for a protocol, out of reach of stray prints and child processes."""
    claimed = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return claimed


def spawn(argv: Sequence[str], env: Mapping[str, str] | None = None, cwd: str | None = None) -> Stream:
    """Start a program, and use its standard input and output as a stream. Closing the stream ends it."""
    return _Child(argv, env, cwd)


if sys.platform != "win32":

    class _Socket:
        def __init__(self, path: bytes, timeout: float) -> None:
            self._send_timeout = timeout
            self._socket = socket.socket(socket.AF_UNIX)
            try:
                self._socket.settimeout(timeout)
                self._socket.connect(path)
            except OSError:
                self._socket.close()
                raise

        def send(self, data: bytes) -> None:
            self._socket.settimeout(self._send_timeout)
            self._socket.sendall(data)

        def receive(self, timeout: float) -> bytes:
            self._socket.settimeout(max(timeout, 0))
            try:
                data = self._socket.recv(_CHUNK)
            except BlockingIOError:
                raise TimeoutError("timed out") from None
            if not data:
                raise ConnectionError("the connection was closed")
            return data

        def close(self) -> None:
            self._socket.close()


class _Child:
    """Reads in a thread, since Windows cannot wait on a pipe with a time-out."""

    def __init__(self, argv: Sequence[str], env: Mapping[str, str] | None, cwd: str | None) -> None:
        import queue

        self._process = subprocess.Popen(
            command_line(argv),
            env=env,
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=NO_WINDOW,
        )
        self._chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._pump, daemon=True).start()

    def _pump(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            while data := os.read(output.fileno(), _CHUNK):
                self._chunks.put(data)
        self._chunks.put(b"")

    def send(self, data: bytes) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(data)
            self._process.stdin.flush()
        except OSError:  # On Windows a broken pipe is "invalid argument".
            raise ConnectionError("the program closed its input") from None

    def receive(self, timeout: float) -> bytes:
        import queue

        try:
            data = self._chunks.get(timeout=max(timeout, 0))
        except queue.Empty:
            raise TimeoutError("timed out") from None
        if not data:
            self._chunks.put(data)
            raise ConnectionError("the program closed its output")
        return data

    def close(self) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.close()
            self._process.wait(2)
        except (OSError, subprocess.TimeoutExpired):
            self._process.kill()
            self._process.wait()


class WebSocket:
    """A WebSocket client for text messages. It owns the stream, and is for one thread at a time."""

    def __init__(self, stream: Stream, resource: str = "/", timeout: float = 10) -> None:
        from websockets.client import ClientProtocol
        from websockets.protocol import State
        from websockets.uri import parse_uri

        self._stream = stream
        self._protocol = ClientProtocol(parse_uri(f"ws://localhost{resource}"), max_size=None)
        self._messages: deque[str] = deque()
        self._fragments: list[bytes] = []
        try:
            self._protocol.send_request(self._protocol.connect())
            self._flush()
            self._read_until(lambda: self._protocol.state is State.OPEN, timeout)
        except OSError:
            stream.close()
            raise

    def send(self, text: str) -> None:
        self._require_open()
        self._protocol.send_text(text.encode())
        self._flush()

    def receive(self, timeout: float) -> str:
        self._read_until(lambda: bool(self._messages), timeout)
        return self._messages.popleft()

    def close(self) -> None:
        self._stream.close()

    def _read_until(self, done: Callable[[], bool], timeout: float) -> None:
        from websockets.frames import DATA_OPCODES, Frame

        deadline = time.monotonic() + timeout
        while not done():
            self._require_open()
            self._protocol.receive_data(self._stream.receive(deadline - time.monotonic()))
            for event in self._protocol.events_received():
                if isinstance(event, Frame) and event.opcode in DATA_OPCODES:
                    self._fragments.append(bytes(event.data))
                    if event.fin:
                        self._messages.append(b"".join(self._fragments).decode())
                        self._fragments.clear()
            self._flush()

    def _require_open(self) -> None:
        protocol = self._protocol
        if problem := protocol.handshake_exc or protocol.parser_exc or protocol.close_rcvd:
            raise ConnectionError(f"the WebSocket was closed: {problem}")

    def _flush(self) -> None:
        if data := b"".join(self._protocol.data_to_send()):
            self._stream.send(data)
