"""Reaching a native chat, through the bridge in the window that has it."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

from attrs import evolve

from axiowl.plugin import (
    SANDBOX_HOLD,
    Accepted,
    Agent,
    AxiOwlError,
    Chat,
    Delivered,
    Hub,
    Message,
    NewChat,
    NotYet,
    Outcome,
    Unknown,
)

from . import reasons, transcripts
from .bridge import Visit, Window, open_windows, window_on
from .native_chats import BUSY, SAVE_SECONDS, is_too_new, may_be_live, owners_of, summary_of, unsaved_chat
from .transcripts import Json, Summary

QUIET_SECONDS = 2
"""How long the user must have left the keyboard before a chat may take the focus."""
READ_BACK_SECONDS = 20
KEEPS_DRAFTS = (1, 139)

TYPING = NotYet(reason_code="user_typing", reason="the user is typing in that window", retry_in=1)
NOT_SAVED = NotYet(reason_code="chat_not_saved", reason="VS Code has not saved the chat yet", retry_in=2)


def deliver(hub: Hub, chat: Agent, message: Message) -> Outcome:
    windows = open_windows(hub)
    try:
        saved = summary_of(hub, chat.session_id, chat, windows)
    except AxiOwlError as error:
        return NotYet(reason_code=error.code, reason=str(error), stalled=True)
    if not saved:
        return NOT_SAVED if is_too_new(chat) else reasons.DELETED
    if not (owners := owners_of(saved, windows)):
        return reasons.closed(chat, message)
    with ExitStack() as stack:
        try:
            visit, peek = _choose(stack, owners, chat.session_id)
            obstacle = _known_obstacle(visit.window, saved, message, peek) or _open(visit, saved, message)
        except OSError as error:
            return reasons.unreachable(error)
        return obstacle or _submit(visit, message)


def check(hub: Hub, chat: Agent, message: Message) -> Outcome | None:
    """Only the saved chat is read, since a look at the live one would take the user's focus."""
    windows = open_windows(hub)
    if not (saved := summary_of(hub, chat.session_id, chat, windows)):
        return Delivered(turn="interrupted") if message.turn and not is_too_new(chat) else None
    owners = owners_of(saved, windows)
    if owners and message.evidence.get("saved_at") == str(saved.saved_at):
        return None
    state = transcripts.read(saved.file)
    evidence = {"saved_at": str(saved.saved_at)}
    for request in reversed(state["requests"]):
        if message.text in request["message"]["text"]:
            turn = transcripts.turn_of(request)
            if turn in BUSY and not may_be_live(saved, owners):
                turn = "interrupted"
            evidence["request_id"] = request["requestId"]
            if turn == "failed":
                cause = request.get("result", {}).get("errorDetails", {}).get("message", "")
                return reasons.turn_failed(cause, evidence)
            said = transcripts.final_text(request) if turn == "completed" else ""
            return Delivered(turn=turn, final_text=said, evidence=evidence, retry_in=2)
    if any(message.text in each["request"]["message"]["text"] for each in state.get("pendingRequests", [])):
        if saved.turn == "waiting_for_approval":
            return Accepted(reason_code="waiting_for_approval", reason=reasons.APPROVAL, stalled=True)
        if saved.turn != "running" or not may_be_live(saved, owners):
            return Accepted(reason_code="queue_parked", reason=reasons.PARKED, stalled=True)
        return Accepted(evidence=evidence)
    return None


def create(hub: Hub, request: NewChat, message: Message, announce: Callable[[Chat], None]) -> Outcome:
    if not (window := window_on(open_windows(hub), request.cwd)):
        return reasons.no_window(request.cwd)
    with ExitStack() as stack:
        try:
            visit = stack.enter_context(closing(Visit(window)))
            made = visit.ask("create", model=request.model, quiet_for=QUIET_SECONDS)
        except OSError as error:
            return reasons.unreachable(error)
        if "models" in made:
            return reasons.unknown_model(request.model, made["models"])
        if "typing" in made:
            return TYPING
        sandbox = reasons.sandbox(made["permission_level"], approves_everything=window.approves_everything)
        if message.confined_only and sandbox == "unconfined":
            return SANDBOX_HOLD  # VS Code drops a chat that is closed unused.
        cwd = str(window.folders[0]) if window.folders else ""
        announce(evolve(unsaved_chat(made["chat"]), title=request.name, sandbox=sandbox, cwd=cwd))
        try:
            _retitle(hub, visit, made["chat"], request.name)
        except OSError as error:
            return reasons.unreachable(error)
        return _submit(visit, message)


def rename(hub: Hub, chat: Agent, name: str) -> bool:
    windows = open_windows(hub)
    saved = summary_of(hub, chat.session_id, chat, windows)
    if not saved or saved.has_queue or not (owners := owners_of(saved, windows)):
        return False
    with ExitStack() as stack, suppress(OSError):
        visit, _ = _choose(stack, owners, chat.session_id)
        found = visit.ask("open", chat=chat.session_id, quiet_for=0)
        if "missing" in found or found["editing"] or found["turn"] in BUSY:
            return False
        return _draft_is_safe(visit) and _retitle(hub, visit, chat.session_id, name)
    return False


def _choose(stack: ExitStack, owners: list[Window], session_id: str) -> tuple[Visit, Json]:
    """The window that shows the chat, else the oldest that answers; and what a peek at it showed."""
    answers, failure = [], OSError()
    for window in owners:
        try:
            visit = stack.enter_context(closing(Visit(window)))
            answers.append((visit, visit.ask("peek", chat=session_id)))
        except OSError as error:
            failure = error
    if not answers:
        raise failure
    return max(answers, key=lambda pair: pair[1]["shown"])


def _known_obstacle(window: Window, saved: Summary, message: Message, peek: Json) -> Outcome | None:
    """What stands in the way, as far as can be told without taking the focus."""
    sandbox = reasons.sandbox(saved.permission_level, approves_everything=window.approves_everything)
    if message.confined_only and sandbox == "unconfined":
        return SANDBOX_HOLD
    if saved.has_queue and not (saved.turn in BUSY and may_be_live(saved, [window])):
        return NotYet(reason_code="queue_parked", reason=reasons.PARKED, stalled=True)

    looked_at, attended = float(message.evidence.get("looked_at", 0)), peek["attended"]
    if looked_at < window.started_at:
        return None
    # The last look found the chat in use. Every look takes the focus, so wait for a sign of change.
    if saved.turn == "waiting_for_approval" or (saved.turn == "running" and attended):
        return _busy(saved.turn)
    if message.reason_code == "user_editing":
        has_changed = str(peek["fills"]) != message.evidence.get("fills")
    else:
        has_changed = saved.saved_at > looked_at and saved.turn not in BUSY
    if has_changed:
        return None
    backing_off = min(max((looked_at - message.created_at) / 4, 2), SAVE_SECONDS)
    if time.time() - looked_at > (SAVE_SECONDS if attended else backing_off):
        return None
    stalled = message.stalled_at is not None
    return NotYet(reason_code=message.reason_code, reason=message.reason, stalled=stalled, retry_in=1)


def _draft_is_safe(visit: Visit) -> bool:
    return visit.window.version >= KEEPS_DRAFTS or not visit.ask("guard")["has_attachments"]


def _open(visit: Visit, saved: Summary, message: Message) -> Outcome | None:
    """Show the chat, and say what stands in the way there."""
    found = visit.ask("open", chat=saved.file.stem, quiet_for=QUIET_SECONDS)
    if "typing" in found:
        return evolve(TYPING, evidence={"looked_at": "0"})
    if "missing" in found:
        return reasons.DELETED
    looked = {"looked_at": str(time.time()), "fills": str(found["fills"])}
    if found["editing"]:
        reason = (
            "an earlier message of the chat is being edited, which a send would undo; finish or cancel that"
        )
        return NotYet(reason_code="user_editing", reason=reason, stalled=True, evidence=looked)
    # VS Code could queue the message, but it cancels the turn if that has just asked for an approval.
    can_steer = message.steer and visit.window.version >= KEEPS_DRAFTS
    if found["turn"] == "waiting_for_approval" or (found["turn"] == "running" and not can_steer):
        return evolve(_busy(found["turn"]), evidence=looked)
    # Such an ending parks the user's own queue, which a send would release and only the saved chat shows.
    ended_at = found["ended_at"]
    if (
        found["turn"] in ("interrupted", "failed")
        and max(saved.saved_at, time.time() - SAVE_SECONDS) < ended_at
    ):
        return evolve(NOT_SAVED, evidence=looked)
    if not _draft_is_safe(visit):
        reason = "this version of VS Code would send the draft's attachments along; send or remove them"
        return NotYet(reason_code="draft_has_attachments", reason=reason, stalled=True, evidence=looked)
    return None


def _busy(turn: str) -> Outcome:
    if turn == "waiting_for_approval":
        return NotYet(reason_code=turn, reason=reasons.APPROVAL, stalled=True, retry_in=2)
    return NotYet(
        reason_code="chat_busy", reason="the message will follow the chat's running turn", retry_in=1
    )


def _submit(visit: Visit, message: Message) -> Outcome:
    # A steering message shows only when the turn next pauses, and the user should not wait for that.
    wait = 2 if message.steer else READ_BACK_SECONDS
    request = visit.ask("submit", text=message.text, steer=message.steer, wait=wait)["request"]
    if request:
        return Delivered(method="bridge", turn="running", evidence={"request_id": request})
    reason = "the message was submitted but is not yet in the chat's history, which AxiOwl keeps checking"
    return Unknown(method="bridge", reason_code="submitted_unconfirmed", reason=reason)


def _retitle(hub: Hub, visit: Visit, session_id: str, name: str) -> bool:
    title = " ".join(name.split())
    visit.ask("rename", title=title)
    deadline = time.monotonic() + READ_BACK_SECONDS
    while time.monotonic() < deadline:
        saves = transcripts.summaries(hub, visit.window.chat_folder, session_id)
        if any(saved.title == title for saved in saves):
            return True
        time.sleep(0.05)
    return False
