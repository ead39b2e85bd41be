"""AxiOwl's edge for VS Code: its native chats, and the Copilot chats of its agent host."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from axiowl.plugin import (
    OPEN,
    Agent,
    Chat,
    Check,
    Hub,
    McpCall,
    Message,
    NewChat,
    Outcome,
    Provider,
    Query,
    SetupStep,
    hookimpl,
)

NATIVE = "vscode_native"
COPILOT = "vscode_copilot_backed"


def _edge(provider: str, part: str = "") -> Any:
    return import_module((".native" if provider == NATIVE else ".copilot") + part, __name__)


@hookimpl
def providers() -> Iterable[Provider]:
    variables = ("VSCODE_APPDATA", "VSCODE_PORTABLE")
    return [
        Provider(name=NATIVE, address_prefix="vscode-chat", variables=variables),
        Provider(name=COPILOT, address_prefix="vscode-copilot", variables=variables),
    ]


@hookimpl
def discover(hub: Hub, query: Query) -> Iterable[Chat]:
    from .editors import data_folders

    if not data_folders(hub):
        return []
    found = _edge(query.provider, "_chats").discover(hub, query)
    chats: list[Chat] = sorted(found, key=lambda chat: -chat.active_at)
    closed = [chat for chat in chats if chat.status not in OPEN]
    return [chat for chat in chats if chat.status in OPEN] + closed[: 0 if query.open_only else query.recent]


@hookimpl
def deliver(hub: Hub, chat: Agent, message: Message) -> Outcome:
    outcome: Outcome = _edge(chat.provider).deliver(hub, chat, message)
    return outcome


@hookimpl
def check(hub: Hub, chat: Agent, message: Message) -> Outcome | None:
    return _edge(chat.provider).check(hub, chat, message) if chat.session_id else None


@hookimpl
def withdraw(hub: Hub, chat: Agent, message: Message) -> bool:
    return chat.provider == COPILOT and bool(_edge(COPILOT).withdraw(hub, chat, message))


@hookimpl
def create_agent(hub: Hub, request: NewChat, message: Message, announce: Callable[[Chat], None]) -> Outcome:
    outcome: Outcome = _edge(request.provider).create(hub, request, message, announce)
    return outcome


@hookimpl
def rename_agent(hub: Hub, chat: Agent, name: str) -> bool:
    return bool(_edge(chat.provider).rename(hub, chat, name))


@hookimpl
def identify_caller(hub: Hub, call: McpCall) -> Chat | None:
    from .caller import identify

    return identify(hub, call)


@hookimpl
def setup(hub: Hub) -> Iterable[SetupStep]:
    from .install import step

    return [step(hub)]


@hookimpl
def doctor(hub: Hub) -> Iterable[Check]:
    from .checks import checks

    return checks(hub)
