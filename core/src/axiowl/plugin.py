"""What a plugin imports: the hook marker, and the records that hooks take and return."""

from ._core.chats import LOCAL, OPEN, Agent, Chat, NewChat, Node, Provider, Query, Sandbox, Status, name_key
from ._core.convert import structure, to_json
from ._core.errors import AxiOwlError
from ._core.extensions import Check, Command, McpCall, Need, RemoteRun, SetupStep, Tool
from ._core.hookspecs import hookimpl
from ._core.hub import Hub
from ._core.locks import is_locked, try_lock
from ._core.mcp_entry import McpEntry, mcp_entry, pre_approved_tools, probe_mcp
from ._core.messages import MAX_BODY_BYTES, Message
from ._core.outcomes import (
    FROM_COURIER,
    HANDED_ON,
    SANDBOX_HOLD,
    Accepted,
    Delivered,
    Forwarded,
    NotSent,
    NotYet,
    Outcome,
    Turn,
    Unknown,
)
from ._core.programs import command_line, find_executable
from ._core.settings import above_zero
from ._core.system import NO_WINDOW, login_environment, own_command, plain_environment

__all__ = [
    "FROM_COURIER",
    "HANDED_ON",
    "LOCAL",
    "MAX_BODY_BYTES",
    "NO_WINDOW",
    "OPEN",
    "SANDBOX_HOLD",
    "Accepted",
    "Agent",
    "AxiOwlError",
    "Chat",
    "Check",
    "Command",
    "Delivered",
    "Forwarded",
    "Hub",
    "McpCall",
    "McpEntry",
    "Message",
    "Need",
    "NewChat",
    "Node",
    "NotSent",
    "NotYet",
    "Outcome",
    "Provider",
    "Query",
    "RemoteRun",
    "Sandbox",
    "SetupStep",
    "Status",
    "Tool",
    "Turn",
    "Unknown",
    "above_zero",
    "command_line",
    "find_executable",
    "hookimpl",
    "is_locked",
    "login_environment",
    "mcp_entry",
    "name_key",
    "own_command",
    "plain_environment",
    "pre_approved_tools",
    "probe_mcp",
    "structure",
    "to_json",
    "try_lock",
]
