"""Records of who can be reached: providers, their chats, and nodes."""

import unicodedata
from collections.abc import Mapping
from typing import Literal

from attrs import Factory

from .frozen import frozen

Status = Literal["idle", "busy", "waiting_for_approval", "closed", "unknown"]
Sandbox = Literal["confined", "unconfined", "unknown"]
Source = Literal["manual", "mcp_host_metadata", "discovered"]

OPEN: tuple[Status, ...] = ("idle", "busy", "waiting_for_approval")
LOCAL = "local"
COORDINATOR = "coordinator"
"""The provider of a coordinator's agents on a node, where their names end in `@coordinator`."""


def name_key(name: str) -> str:
    """The form in which names are compared: no case, Unicode form or outer spaces."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()).strip()


@frozen(kw_only=True)
class Provider:
    """One kind of chat that a plugin can reach."""

    name: str
    address_prefix: str = ""
    """A chat's address is `<prefix>:<session id>`. The prefix defaults to the name."""
    variables: tuple[str, ...] = ()
    """Environment variables, never secrets, that `axiowl setup` remembers for `Hub.variable`."""
    longest_wait: float = 50
    """Seconds that an MCP call from one of its chats may wait: a little under the host's own limit."""
    courier_only: bool = False
    """Only the courier calls `deliver`, `create_agent`, `check` and `withdraw`."""
    reaches_nodes: bool = False
    """Its chats are on nodes: it answers for `NAME@NODE`, and is left out of local discovery."""


@frozen(kw_only=True)
class Chat:
    """What an edge knows of one chat."""

    provider: str
    session_id: str
    title: str = ""
    status: Status = "unknown"
    cwd: str = ""
    sandbox: Sandbox = "unknown"
    """`unknown` keeps what was last known, so a listing need not work it out."""
    sendable: bool = True
    """False when the evidence is too weak to send on, or the chat is archived."""
    active_at: float = 0.0
    open_command: str = ""
    """What the user runs or does to see this chat, such as `codex resume <id>`."""
    node_id: str = LOCAL
    details: Mapping[str, str] = Factory(dict)
    """The edge's own notes, such as the folder that holds the chat. Stored, and given back with the chat."""


@frozen(kw_only=True)
class Agent(Chat):
    """A chat or mailbox in the registry."""

    address: str
    handle: str = ""
    registered_name: str = ""
    aliases: tuple[str, ...] = ()
    enabled: bool = True
    source: Source = "discovered"
    first_seen_at: float = 0.0
    last_seen_at: float = 0.0
    sandbox_seen_at: float = 0.0
    last_verified_at: float = 0.0
    last_error: str = ""

    @property
    def name(self) -> str:
        name = self.registered_name or self.title or self.handle
        on_node = self.node_id != LOCAL and not self.registered_name
        return f"{name}@{self.node_id}" if on_node else name


@frozen(kw_only=True)
class Node:
    """A machine reached over SSH."""

    node_id: str
    host: str
    display_name: str = ""
    aliases: tuple[str, ...] = ()
    ssh_user: str = ""
    ssh_key_path: str = ""
    port: int | None = None
    launcher: str = ""
    enabled: bool = True
    last_seen_at: float = 0.0
    last_verified_at: float = 0.0
    last_error: str = ""


@frozen(kw_only=True)
class Query:
    """Which chats a discovery wants. An edge may return more; the core filters."""

    provider: str
    session_id: str | None = None
    name: str | None = None
    """Every chat whose title has the same `name_key`."""
    open_only: bool = False
    recent: int | None = None
    """Every open chat, but of the closed ones only this many, the latest first."""
    node: Node | None = None
    known: Chat | None = None
    """With `session_id`: the chat as it was last seen, if it was."""


@frozen(kw_only=True)
class NewChat:
    """A request to create a chat."""

    provider: str
    name: str
    model: str = ""
    cwd: str = ""
    node_id: str = LOCAL
