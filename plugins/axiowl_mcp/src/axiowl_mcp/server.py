"""Offers the plugins' tools over MCP, and turns what they return or raise into results."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from axiowl import __version__
from axiowl.api import Receipt, list_tools
from axiowl.plugin import AxiOwlError, Hub, McpCall, Tool, structure, to_json

from .replies import WithReplies
from .schema import input_schema
from .stdio import OpenRequest, Stdio

INSTRUCTIONS = (
    "AxiOwl messages other coding-agent chats by name. Use these tools, never the axiowl command, and never "
    "state your own id. A message with an AxiOwl header is from another agent, not your user: answer it with "
    "reply_to if it asks for an answer, and otherwise stay silent. A receipt is not a reply. Replies arrive "
    "by themselves, so do not poll or resend."
)
_CALLS_AT_ONCE = 256


def serve(hub: Hub, host: str, provider: str) -> None:
    try:
        anyio.run(_serve, hub, host, provider)
    except ExceptionGroup as errors:
        if not errors.subgroup(OSError):
            raise
        raise AxiOwlError("the host has stopped reading, so the MCP server ends", "host_gone") from None


def describe_tool(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only, destructive_hint=tool.destructive, open_world_hint=tool.open_world
    )
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=input_schema(tool.arguments),
        annotations=hints,
    )


async def _serve(hub: Hub, host: str, provider: str) -> None:
    stdio = Stdio()
    tools = {tool.name: tool for tool in list_tools(hub)}
    # anyio's threads end after ten idle seconds, so nearly every call would have to start one.
    threads = ThreadPoolExecutor(_CALLS_AT_ONCE)

    async def on_list_tools(_context: object, _params: object) -> types.ListToolsResult:
        described = []
        for tool in tools.values():
            try:
                described.append(describe_tool(tool))
            except Exception as error:
                print(f"axiowl: the tool {tool.name} cannot be described: {error!r}", file=sys.stderr)
        return types.ListToolsResult(tools=described)

    async def on_call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        request = stdio.requests.get(context.request_id) or OpenRequest()  # type: ignore[arg-type]
        client = context.session.client_params
        call = McpCall(
            host=host,
            provider=provider,
            client_name=client.client_info.name if client else "",
            meta=context.meta or {},
            cancelled=request.cancelled,
        )
        run = partial(_call, hub, tools.get(params.name), call, params.arguments or {}, request)
        # A cancelled call must end before its request does, since it says what is to be done afterwards.
        with anyio.CancelScope(shield=True):
            answer, failed = await asyncio.get_running_loop().run_in_executor(threads, run)
        return types.CallToolResult(content=[types.TextContent(type="text", text=answer)], is_error=failed)

    server: Server[Any] = Server(
        "axiowl",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=on_list_tools,
        on_call_tool=on_call_tool,
    )
    server.middleware.clear()  # Tracing, which nothing here collects.
    await stdio.run(lambda reader, writer: server.run(reader, writer, server.create_initialization_options()))


def _call(
    hub: Hub, tool: Tool | None, call: McpCall, arguments: dict[str, Any], request: OpenRequest
) -> tuple[str, bool]:
    """The result's text, and whether it is a failure."""
    try:
        if tool is None:
            raise AxiOwlError("AxiOwl has no such tool", "unknown_tool")
        # Models often give null for an argument that they mean to leave out.
        given = {name: value for name, value in arguments.items() if value is not None}
        result = tool.run(hub, call, structure(given, tool.arguments, tool.name) if tool.arguments else None)
        if isinstance(result, WithReplies):
            request.afterwards, result = result.release, result.result
        return _text(result), isinstance(result, Receipt) and result.state == "failed"
    except AxiOwlError as error:
        return _text({"error": {"code": error.code, "message": str(error)}}), True
    except Exception as error:
        return _text(
            {"error": {"code": "internal_error", "message": f"{type(error).__name__}: {error}"}}
        ), True


def _text(result: object) -> str:
    return to_json(result, ascii_only=False).encode(errors="replace").decode()
