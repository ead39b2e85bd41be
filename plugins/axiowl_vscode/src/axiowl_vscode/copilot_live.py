"""Opening one Copilot chat on its running agent host."""

from contextlib import ExitStack, closing
from pathlib import Path

from attrs import frozen

from axiowl.plugin import (
    Chat,
    Hub,
    Message,
    try_lock,
)

from . import agent_host, copilot_store
from .agent_host import NOT_FOUND, AgentHost, Json, Refusal
from .copilot_store import SCHEMES
from .editors import data_folders, is_plain_id

IN_PROGRESS, INPUT_NEEDED = 8, 16


class NoSuchChat(OSError):
    pass


@frozen
class Live:
    """A chat on a running host, with both states as they were when it was opened."""

    host: AgentHost
    session_channel: str
    session: Json
    channel: str
    state: Json

    @property
    def turns(self) -> list[Json]:
        return [*self.state["turns"], *filter(None, [self.state.get("activeTurn")])]

    @property
    def pending(self) -> list[Json]:
        return [*filter(None, [self.state.get("steeringMessage")]), *self.state.get("queuedMessages", [])]

    def has_queued(self, message: Message) -> bool:
        queue = self.state.get("queuedMessages", [])
        return any(each["id"] == message.id and each.get("kind") != "steering" for each in queue)

    @property
    def is_parked(self) -> bool:
        """After a failure that can be retried, the host starts nothing until the user acts."""
        if "activeTurn" in self.state:
            return False
        parts = self.turns[-1]["responseParts"] if self.turns else []
        return bool(self.pending) or any(
            part["kind"] == "error" and part.get("resumable") for part in parts[-1:]
        )


def session_of(chat_id: str) -> str:
    return chat_id.partition(".")[0]


def data_folder_of(hub: Hub, chat: Chat) -> Path | None:
    if "data" in chat.details and agent_host.is_published(data := Path(chat.details["data"])):
        return data
    session = session_of(chat.session_id)
    return next((data for data in data_folders(hub) if copilot_store.has_session(data, session)), None)


def connect_for(stack: ExitStack, hub: Hub, data: Path, chat_id: str) -> AgentHost | None:
    """Tools that were lent to a chat stay only while the same client keeps coming back.

    The host talks only to a client's latest connection, so one process at a time can be that client.
    """
    if lock := try_lock(hub.folder("vscode") / "clients" / chat_id):
        stack.enter_context(lock)
    host = agent_host.connect(data, f"axiowl-{chat_id}" if lock else "")
    return stack.enter_context(closing(host)) if host else None


def open_live(stack: ExitStack, hub: Hub, data: Path, chat_id: str) -> Live | None:
    """None if VS Code is not running. Raises `NoSuchChat` if it is, and has no such chat."""
    if not is_plain_id(chat_id.replace(".", "-")) or not session_of(chat_id):
        raise NoSuchChat(chat_id)
    host = connect_for(stack, hub, data, chat_id)
    return subscribe(host, chat_id) if host else None


def subscribe(host: AgentHost, chat_id: str) -> Live:
    wanted, _, key = chat_id.partition(".")
    for session_channel in (scheme + wanted for scheme in SCHEMES):
        try:
            session = host.subscribe(session_channel)
            channels = {
                copilot_store.chat_key(each["resource"]): each["resource"] for each in session["chats"]
            }
            if channel := channels.get(key) if key else session["defaultChat"]:
                return Live(host, session_channel, session, channel, host.subscribe(channel))
        except Refusal as error:
            if error.code not in NOT_FOUND:
                raise
    raise NoSuchChat(chat_id)
