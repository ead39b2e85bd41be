"""Finding Copilot chats, on the agent host or in its files."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from pathlib import Path

from attrs import evolve

from axiowl.plugin import (
    AxiOwlError,
    Chat,
    Hub,
    Query,
    Status,
    name_key,
)

from . import COPILOT, agent_host, copilot_store, reasons
from .agent_host import Json
from .copilot_live import IN_PROGRESS, INPUT_NEEDED, session_of
from .copilot_store import AGENT, ARCHIVED, session_id
from .editors import data_folders, path_of
from .transcripts import DAMAGE


def discover(hub: Hub, query: Query) -> Iterator[Chat]:
    session, _, other_chat = (query.session_id or "").partition(".")
    for data in data_folders(hub):
        try:
            host = agent_host.connect(data)
            with ExitStack() as stack:
                if host:
                    listed = list(stack.enter_context(closing(host)).sessions())
                else:
                    listed = [] if query.open_only else copilot_store.sessions(data, session)
        except OSError as error:
            raise AxiOwlError(
                f"VS Code's agent host did not answer: {error}", "provider_unreachable"
            ) from None
        for item in listed:
            if item["provider"] != AGENT or session not in ("", session_id(item["resource"])):
                continue
            if query.name is None or name_key(item["title"]) == name_key(query.name):
                chat = as_chat(data, item, is_open=bool(host))
                if session or query.name:
                    chat = evolve(chat, sandbox=copilot_store.sandbox(data, chat.session_id))
                yield evolve(chat, session_id=query.session_id or "", title="") if other_chat else chat


def caller(hub: Hub, data: Path, chat_id: str) -> Chat:
    with suppress(AxiOwlError):
        for chat in discover(hub, Query(provider=COPILOT, session_id=chat_id)):
            return chat
    sandbox = copilot_store.sandbox(data, session_of(chat_id))
    return Chat(provider=COPILOT, session_id=chat_id, sandbox=sandbox, details={"data": str(data)})


def as_chat(data: Path, item: Json, *, is_open: bool) -> Chat:
    flags = item["status"]
    active_at = datetime.fromisoformat(item["modifiedAt"]).timestamp()
    status: Status = reasons.status_at_rest(active_at)
    if flags & (IN_PROGRESS | INPUT_NEEDED):
        status = "waiting_for_approval" if flags & INPUT_NEEDED else "busy"
    cwd = ""
    with suppress(*DAMAGE):
        cwd = path_of(item["workingDirectories"][0])
    return Chat(
        provider=COPILOT,
        session_id=session_id(item["resource"]),
        title=item["title"],
        status=status if is_open and not flags & ARCHIVED else "closed",
        cwd=cwd,
        sendable=not flags & ARCHIVED,
        active_at=active_at,
        open_command=reasons.how_to_open(cwd),
        details={"data": str(data)},
    )
