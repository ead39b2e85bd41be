"""The server's two streams, so that no call is lost on them.

Left alone, the SDK refuses an empty `initialize`, drops the answers to running calls when its input ends,
reads a line of any length, and cannot say when an answer has been written.
"""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TextIO

import anyio
import anyio.abc
import mcp_types as types
from attrs import Factory, define
from mcp.server.stdio import stdio_server
from mcp.shared.message import ServerMessageMetadata, SessionMessage

from axiowl.plugin import MAX_BODY_BYTES, AxiOwlError
from axiowl.wire import claim_stdio

# JSON can spend six bytes on one.
_LONGEST_LINE = 8 * MAX_BODY_BYTES
_LINES_AHEAD = 4
_UNKNOWN_CLIENT = {
    "protocolVersion": "2024-11-05",
    "capabilities": {},
    "clientInfo": {"name": "", "version": ""},
}


@define
class OpenRequest:
    cancelled: threading.Event = Factory(threading.Event)
    afterwards: Callable[[bool], None] | None = None
    """Called in a thread, with whether the result was written to a host that still wanted it."""
    closed: asyncio.Event = Factory(asyncio.Event)


class _Input(anyio.AsyncFile[str]):
    """One thread reads ahead. Asking a thread for each line would hold up the line before it."""

    def __init__(self, file: TextIO) -> None:
        super().__init__(file)
        self.too_long = False
        self._lines: asyncio.Queue[str] = asyncio.Queue()
        self._room = threading.Semaphore(_LINES_AHEAD)
        threading.Thread(target=self._read_ahead, args=[asyncio.get_running_loop()], daemon=True).start()

    def _read_ahead(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            while self._room.acquire() and (line := self.wrapped.readline(_LONGEST_LINE)):
                self.too_long = len(line) == _LONGEST_LINE and not line.endswith("\n")
                if self.too_long:
                    break
                loop.call_soon_threadsafe(self._lines.put_nowait, line)
        finally:
            loop.call_soon_threadsafe(self._lines.put_nowait, "")

    async def readline(self) -> str:
        self._room.release()
        return await self._lines.get()


class _Output(anyio.AsyncFile[str]):
    flushed: anyio.Event | None = None

    async def flush(self) -> None:
        # The file is line-buffered, so the write has already flushed it.
        if self.flushed:
            self.flushed.set()


class Stdio:
    def __init__(self) -> None:
        self.requests: dict[types.RequestId, OpenRequest] = {}
        source, output = claim_stdio()
        # Bytes that are not UTF-8 stay invalid, so the request is refused instead of changed.
        reader = os.fdopen(source, encoding="utf-8", errors="surrogateescape", newline="\n", closefd=False)
        self._input = _Input(reader)
        self._output = _Output(os.fdopen(output, "w", 1, encoding="utf-8", newline="\n", closefd=False))

    async def run(self, serve: Callable[[Any, Any], Awaitable[None]]) -> None:
        to_server, server_input = anyio.create_memory_object_stream[SessionMessage | Exception]()
        server_output, from_server = anyio.create_memory_object_stream[SessionMessage]()
        async with (
            stdio_server(self._input, self._output) as (from_host, to_host),
            anyio.create_task_group() as tasks,
        ):
            self._tasks: anyio.abc.TaskGroup = tasks
            tasks.start_soon(self._pass_in, from_host, to_server, partial(self._probe, serve, server_output))
            tasks.start_soon(self._pass_out, from_server, to_host)
            async with server_output:
                await serve(server_input, server_output)
        if self._input.too_long:
            raise AxiOwlError(
                f"a request is over {_LONGEST_LINE:,} characters; nothing was sent", "too_large"
            )

    async def _pass_in(self, from_host: Any, to_server: Any, probe: Callable[[Any], Awaitable[None]]) -> None:
        async with to_server:
            async for item in from_host:
                message = item.message if isinstance(item, SessionMessage) else None
                if isinstance(message, types.JSONRPCRequest) and message.method == "server/discover":
                    await probe(item)
                else:
                    await to_server.send(self._opened(item) if isinstance(item, SessionMessage) else item)
            while self.requests:
                await next(iter(self.requests.values())).closed.wait()

    async def _probe(self, serve: Callable[[Any, Any], Any], output: Any, item: Any) -> None:
        """Answer in a session of its own, since a session's first request fixes its protocol version.

        A host that tires of waiting for this answer goes on with `initialize`.
        """
        to_server, server_input = anyio.create_memory_object_stream[SessionMessage]()
        async with output.clone() as own_output, anyio.create_task_group() as tasks, to_server:
            tasks.start_soon(serve, server_input, own_output)
            opened = self._opened(item)
            request = self.requests[item.message.id]
            await to_server.send(opened)
            await request.closed.wait()

    def _opened(self, item: SessionMessage) -> SessionMessage:
        message = item.message
        if isinstance(message, types.JSONRPCRequest):
            if message.method == "initialize" and not message.params:
                message.params = _UNKNOWN_CLIENT
            if twin := self.requests.get(message.id):  # The host has used an id twice.
                twin.closed.set()
            self.requests[message.id] = OpenRequest()
            unanswered = partial(self._close, message.id, False)
            return SessionMessage(message, ServerMessageMetadata(on_request_unanswered=unanswered))
        if isinstance(message, types.JSONRPCNotification) and message.method == "notifications/cancelled":
            for request_id, request in self.requests.items():
                if request_id == (message.params or {}).get("requestId"):
                    request.cancelled.set()
        return item

    async def _pass_out(self, from_server: Any, to_host: Any) -> None:
        async with to_host:
            async for item in from_server:
                await to_host.send(item)
                self._output.flushed = anyio.Event()
                await self._output.flushed.wait()
                if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                    await self._close(item.message.id, isinstance(item.message, types.JSONRPCResponse))

    async def _close(self, request_id: Any, written: bool) -> None:
        if not (request := self.requests.pop(request_id, None)):
            return
        request.closed.set()
        if request.afterwards:
            wanted = written and not request.cancelled.is_set()
            self._tasks.start_soon(anyio.to_thread.run_sync, request.afterwards, wanted)
