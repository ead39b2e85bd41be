"""Copilot chats, reached through VS Code's agent host. That takes no focus and leaves the draft alone."""

import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from attrs import evolve

from axiowl.carrier import unfinished_messages
from axiowl.plugin import (
    SANDBOX_HOLD,
    Accepted,
    Agent,
    Chat,
    Delivered,
    Hub,
    Message,
    NewChat,
    NotSent,
    NotYet,
    Outcome,
    Unknown,
)

from . import copilot_store, reasons
from .agent_host import ROOT, AgentHost, Json, Refusal
from .bridge import open_windows, window_on
from .copilot_chats import as_chat
from .copilot_live import (
    INPUT_NEEDED,
    Live,
    NoSuchChat,
    connect_for,
    data_folder_of,
    open_live,
    session_of,
    subscribe,
)
from .copilot_store import AGENT, ARCHIVED, SCHEMES
from .lent_tools import lend

IN_FLIGHT_SECONDS = 60
"""By then the host has dealt with anything that a sender wrote to it before dying."""
RECHECK_SECONDS = 2
"""Well within the half minute for which the host keeps a client's tools after it hangs up."""


def deliver(hub: Hub, chat: Agent, message: Message) -> Outcome:
    if not (data := data_folder_of(hub, chat)):
        return reasons.DELETED
    with ExitStack() as stack:
        try:
            if not (live := open_live(stack, hub, data, chat.session_id)):
                return reasons.closed(chat, message)
            if live.session["status"] & ARCHIVED:
                return NotSent(
                    reason_code="chat_archived", reason="the chat is archived; unarchive it in VS Code"
                )
            settings = live.session.get("config", {}).get("values")
            sandbox = copilot_store.sandbox(data, session_of(chat.session_id), settings)
            if message.confined_only and sandbox == "unconfined":
                return SANDBOX_HOLD
            if _follows_a_lost_message(hub, live, message):
                reason = "it waits behind an earlier message that VS Code lost when it closed"
                return NotYet(reason_code="behind_lost", reason=reason, retry_in=1)
            if live.is_parked:
                return NotYet(reason_code="queue_parked", reason=reasons.PARKED, stalled=True)
            lend(hub, live.host, live.session_channel, live.session)
        except NoSuchChat:
            return reasons.DELETED
        except OSError as error:
            return reasons.unreachable(error)
        return _send(live, message)


def check(hub: Hub, chat: Agent, message: Message) -> Outcome | None:
    ended = Delivered(turn="interrupted") if message.turn else None
    if not (data := data_folder_of(hub, chat)):
        return ended
    with ExitStack() as stack:
        try:
            live = open_live(stack, hub, data, chat.session_id)
            if live and live.has_queued(message):
                lend(hub, live.host, live.session_channel, live.session)
        except NoSuchChat:
            return ended
        except OSError:
            return None
    if not live:
        if message.state != "accepted_by_provider":
            return None
        reason = f"VS Code closed with the message in its queue; {reasons.how_to_open(chat.cwd)}"
        return Accepted(reason_code="chat_closed", reason=reason, stalled=True)
    for turn in reversed(live.turns):
        if message.text in turn["message"]["text"]:
            return _delivered(live, turn)
        if turn["message"]["text"].startswith(message.head):
            return Unknown(
                reason_code="text_changed", reason="the chat has the message, but not as it was sent"
            )
    if any(each["id"] == message.id for each in live.pending):
        return evolve(_queued(live), evidence={"host": live.host.instance})
    if message.turn or live.state.get("turnsNextCursor"):  # Only part of the history proves nothing.
        return ended
    if message.evidence.get("host") == live.host.instance:
        reason = "the message left VS Code's queue and is not in the chat; the user may have removed it"
        return Unknown(reason_code="left_queue", reason=reason)
    if time.time() - message.attempted_at > IN_FLIGHT_SECONDS or message.evidence.get("host"):
        return NotYet(
            reason_code="queue_lost", reason="VS Code no longer has the message", evidence={"host": ""}
        )
    return None


def withdraw(hub: Hub, chat: Agent, message: Message) -> bool:
    with ExitStack() as stack, suppress(OSError):
        data = data_folder_of(hub, chat)
        live = open_live(stack, hub, data, chat.session_id) if data else None
        # A steering message is with the model already.
        if live and live.has_queued(message):
            live.host.dispatch(
                live.channel, {"type": "chat/pendingMessageRemoved", "kind": "queued", "id": message.id}
            )
            return not _turn_started(live, message)
    return False


def create(hub: Hub, request: NewChat, message: Message, announce: Callable[[Chat], None]) -> Outcome:
    # The host would run a folder's hooks untrusted. A window with the bridge in it is one that is trusted.
    if not (window := window_on([each for each in open_windows(hub) if each.folders], request.cwd)):
        return reasons.no_window(request.cwd)
    data, cwd = window.chat_folder.parents[3], Path(request.cwd or window.folders[0]).absolute()
    sandbox = copilot_store.sandbox(data)
    if message.confined_only and sandbox == "unconfined":
        return SANDBOX_HOLD
    session = str(uuid.uuid4())
    with ExitStack() as stack:
        try:
            if not (host := connect_for(stack, hub, data, session)):
                reason = "this VS Code publishes no agent host; create a vscode_native chat instead"
                return NotSent(reason_code="no_agent_host", reason=reason)
            if request.model and request.model not in (models := _models(host)):
                return reasons.unknown_model(request.model, models)
            place = {"workingDirectories": [cwd.as_uri()], "config": {"isolation": "folder"}}
            host.call("createSession", SCHEMES[0] + session, provider=AGENT, **place)
            live = subscribe(host, session)
            host.dispatch(live.session_channel, {"type": "session/titleChanged", "title": request.name})
            lend(hub, host, live.session_channel, live.session)
        except Refusal as error:
            return NotSent(reason_code="provider_refused", reason=f"VS Code did not create the chat: {error}")
        except OSError as error:
            return reasons.unreachable(error)
        item = live.session | {"resource": live.session_channel, "title": request.name}
        item["modifiedAt"] = live.state["modifiedAt"]
        announce(evolve(as_chat(data, item, is_open=True), sandbox=sandbox))
        return _send(live, message, {"model": {"id": request.model}} if request.model else {})


def rename(hub: Hub, chat: Agent, name: str) -> bool:
    with ExitStack() as stack, suppress(OSError):
        data = data_folder_of(hub, chat)
        if data and "." not in chat.session_id and (live := open_live(stack, hub, data, chat.session_id)):
            live.host.dispatch(live.session_channel, {"type": "session/titleChanged", "title": name})
            return True
    return False


def _follows_a_lost_message(hub: Hub, live: Live, message: Message) -> bool:
    """Whether one from the same sender was in an earlier host's queue, and has not been checked since."""
    return any(
        (each.sender, each.target, each.state) == (message.sender, message.target, "accepted_by_provider")
        and each.evidence.get("host") != live.host.instance
        for each in unfinished_messages(hub)
    )


def _models(host: AgentHost) -> list[str]:
    agents = host.subscribe(ROOT)["agents"]
    return [model["id"] for agent in agents if agent["provider"] == AGENT for model in agent["models"]]


def _send(live: Live, message: Message, choices: Json = None) -> Outcome:
    # There is room for one steering message, and a second would replace it.
    steer = message.steer and "activeTurn" in live.state and "steeringMessage" not in live.state
    content = {"text": message.text, "origin": {"kind": "user"}, **(choices or {})}
    # A message that names no model keeps the chat's, but one that names no custom agent drops it.
    earlier = [each["message"] for each in [*live.turns[-1:], *live.state.get("queuedMessages", [])]]
    if earlier and "agent" in earlier[-1]:
        content["agent"] = earlier[-1]["agent"]
    # Always through the queue: starting a turn directly would cut off one that began a moment before.
    kind = "steering" if steer else "queued"
    action = {"type": "chat/pendingMessageSet", "kind": kind, "id": message.id, "message": content}
    try:
        live.host.dispatch(live.channel, action)
    except Refusal as error:
        return NotSent(reason_code="provider_refused", reason=f"VS Code refused the message: {error}")
    outcome = _queued(live)
    with suppress(OSError):
        if (started := _turn_started(live, message)) and started["message"]["text"] == message.text:
            outcome = Delivered(turn="running", evidence={"turn_id": started["turnId"]})
    evidence = {**outcome.evidence, "host": live.host.instance}
    return evolve(outcome, method="steer" if steer else "queue", evidence=evidence)


def _turn_started(live: Live, message: Message) -> Json:
    return next(
        (each for each in live.host.actions_so_far() if each.get("queuedMessageId") == message.id), None
    )


def _queued(live: Live) -> Outcome:
    if live.state["status"] & INPUT_NEEDED:
        return Accepted(
            reason_code="waiting_for_approval",
            reason=reasons.APPROVAL,
            stalled=True,
            retry_in=RECHECK_SECONDS,
        )
    if live.is_parked:
        return Accepted(reason_code="queue_parked", reason=reasons.PARKED, stalled=True)
    return Accepted(
        reason_code="chat_busy", reason="it is queued behind the running turn", retry_in=RECHECK_SECONDS
    )


def _delivered(live: Live, turn: Json) -> Outcome:
    evidence = {"turn_id": turn["id"]}
    if "state" not in turn:
        waiting = live.state["status"] & INPUT_NEEDED
        return Delivered(turn="waiting_for_approval" if waiting else "running", evidence=evidence)
    said = cause = ""
    for part in turn["responseParts"]:
        if part["kind"] == "markdown":
            said += part["content"]
        elif part["kind"] == "toolCall":
            said = ""
        elif part["kind"] == "error":
            cause = part["error"]["message"]
    if turn["state"] == "error":
        return reasons.turn_failed(cause, evidence)
    if turn["state"] == "cancelled":
        return Delivered(turn="interrupted", evidence=evidence)
    return Delivered(turn="completed", final_text=said, evidence=evidence)
