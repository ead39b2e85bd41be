"""Posts a message to a chat's inbox socket, as a peer, and finds out what became of it."""

from __future__ import annotations

import sys
import time
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from attrs import evolve

from axiowl import wire
from axiowl.plugin import (
    SANDBOX_HOLD,
    Accepted,
    Agent,
    AxiOwlError,
    Chat,
    Hub,
    Message,
    NewChat,
    NotSent,
    NotYet,
    Outcome,
    Unknown,
)
from axiowl.reading import file_size

from . import (
    discovery,
    envelope,
    headless,
    native_reply,
    proof,
    return_address,
    sessions,
    statuses,
    transcript,
)
from .home import Home
from .return_address import ReturnAddress
from .sessions import Session

_PATIENCE = 12.0
"""Claude Code reports repeated drops in batches, five seconds apart."""
_TIME_TO_START_A_TURN = 0.04
"""Claude Code writes its history a tenth of a second late, so looking sooner would only slow it."""

NATIVE_WINDOWS = NotSent(
    reason_code="unsupported",
    reason="on native Windows, Claude Code takes messages only with a token that AxiOwl never uses; use WSL",
)
_NO_INBOX = NotSent(
    reason_code="no_inbox",
    reason="the chat is open but has no inbox; restart it without --bare, in Claude Code 2.1.248 or later",
)
_CHANGING = NotYet(reason_code="chat_changing", reason="the chat is starting or closing", retry_in=0.5)
_SILENCE = Unknown(
    reason_code="no_trace",
    reason="Claude Code took the connection, but shows no trace of it; look at the chat",
)


def deliver(hub: Hub, chat: Agent, message: Message) -> Outcome:
    if sys.platform == "win32":
        return NATIVE_WINDOWS
    home = Home.of(hub, chat)
    if session := sessions.owner(home, chat.session_id):
        return _post(hub, home, session, message, "inbox")
    if not (path := transcript.find(home, chat.session_id, chat.cwd)):
        return NotSent(
            reason_code="no_such_chat", reason="Claude Code has no such chat; see `axiowl list agents`"
        )
    if not message.wake:
        return NotSent(reason_code="closed", reason="the chat is closed; open it, or send without --no-wake")
    try:
        session = headless.start(hub, home, transcript.folder(path), headless.resume_options(path))
    except AxiOwlError as error:
        return NotSent(reason_code=error.code, reason=str(error))
    if sessions.running(home, lambda other: other.id == session.id and other.pid != session.pid):
        headless.end(session)  # The user opened it just now.
        return _CHANGING
    return _post(hub, home, session, message, "resume")


def create(hub: Hub, request: NewChat, message: Message, announce: Callable[[Chat], None]) -> Outcome:
    if sys.platform == "win32":
        return NATIVE_WINDOWS
    home = Home.of(hub)
    sandbox = discovery.sandbox(home.default_mode(request.cwd))
    if message.confined_only and sandbox == "unconfined":
        return SANDBOX_HOLD
    options = [f"--session-id={uuid.uuid4()}", f"--name={request.name}"]
    try:
        session = headless.start(
            hub, home, request.cwd, options + [f"--model={request.model}"] * bool(request.model)
        )
    except AxiOwlError as error:
        return NotSent(reason_code=error.code, reason=str(error))
    chat = discovery.describe(home, session.id, request.name, request.cwd)
    announce(evolve(chat, status="idle", sandbox=sandbox))
    return _post(hub, home, session, message, "create")


def check(hub: Hub, chat: Agent, message: Message) -> Outcome | None:
    if not chat.session_id:
        return NotYet(reason_code="not_created", reason="the chat was not created; AxiOwl tries again")
    if message.reason_code == "went_to_next_chat":
        return None
    home = Home.of(hub, chat)
    # What a chat's earlier process was given, its next one does not have.
    pid = message.evidence.get("pid") if message.state != "uncertain" else None
    holders = sessions.running(home, lambda each: str(each.pid) == pid if pid else each.id == chat.session_id)
    session = holders.get(chat.session_id)
    if session and session.socket:
        with suppress(OSError):
            _return_address(hub, home, session, message)  # This may be a new courier.
    outcome = _news(home, chat.session_id, chat.cwd, session, message, int(message.evidence.get("offset", 0)))
    if session and not outcome and message.reason_code == statuses.HELD.reason_code:
        return statuses.HELD_OUT_OF_HEARING
    if session:
        return outcome and evolve(outcome, evidence={"pid": str(session.pid)})
    was_waiting = isinstance(outcome, Accepted) if outcome else message.state == "accepted_by_provider"
    if not was_waiting:
        return outcome
    return _after_leaving(home, chat, message, still_runs=bool(holders))


def _post(hub: Hub, home: Home, session: Session, message: Message, method: str) -> Outcome:
    if not headless.claim(session):
        return _CHANGING
    try:
        return evolve(_post_and_listen(hub, home, session, message), method=method)
    finally:
        headless.release(session)


def _post_and_listen(hub: Hub, home: Home, session: Session, message: Message) -> Outcome:
    if session.is_starting():
        return _CHANGING
    if not session.socket:
        return _NO_INBOX
    if _is_a_nodes_claim_to_bypass(home, session, message):
        message = evolve(message, sender_sandbox="unknown")
    offset = file_size(transcript.find(home, session.id, session.cwd))
    try:
        back = _return_address(hub, home, session, message)
        line = sessions.encode(envelope.frame(message, session, back.address))
        if len(line) > envelope.MAX_FRAME_CHARACTERS:
            return NotSent(
                reason_code="too_large",
                reason="written as JSON, it is over Claude Code's limit of 1 MiB; put it in a file and send the path",
            )
        stream = wire.connect(session.socket)
    except OSError as error:
        return _unreachable(session, error)
    back.statuses.pop(message.id, None)
    with suppress(OSError), closing(stream):
        stream.send(line)

    time.sleep(_TIME_TO_START_A_TURN)
    news = partial(_news, home, session.id, session.cwd, evolve(session, status="busy"), message, offset)
    outcome = sessions.wait_for(news, _PATIENCE) or _SILENCE
    if outcome is statuses.HELD and headless.is_ours(session):
        headless.end(session)  # It has no window in which to ask.
        sessions.wait_for(lambda: news() is not statuses.HELD, _PATIENCE)
        outcome = news() or outcome
    return evolve(outcome, evidence={"pid": str(session.pid), "offset": str(offset)})


def _is_a_nodes_claim_to_bypass(home: Home, session: Session, message: Message) -> bool:
    """A node is not trusted, so what it says of its chat's mode may cause a hold but never lift one."""
    claimed = message.sender_sandbox == "unconfined" and "@" in message.sender
    return claimed and discovery.open_chat(home, session).sandbox != "confined"


def _unreachable(session: Session, error: OSError) -> Outcome:
    if not session.is_running():
        return _CHANGING
    return NotYet(
        reason_code="unreachable",
        reason=f"the chat is open, but its inbox cannot be reached ({error}); restart it, or if it has ended "
        f"delete {session.record}",
    )


def _return_address(hub: Hub, home: Home, session: Session, message: Message) -> ReturnAddress:
    owner = "\n".join([str(hub.root), home.chosen, message.sender])
    return return_address.open_for(owner, session, partial(native_reply.forward, hub, home))


def _news(
    home: Home, chat_id: str, cwd: str, session: Session | None, message: Message, offset: int
) -> Outcome | None:
    """The history outranks what Claude Code said, unless it only shows the message queued."""
    said = statuses.outcome_of(return_address.status_of(message.id))
    path = transcript.find(home, chat_id, cwd)
    seen = proof.trace(path, offset, message, session) if path else None
    return said if seen is None or (seen is proof.QUEUED and isinstance(said, NotSent)) else seen


def _after_leaving(home: Home, chat: Agent, message: Message, *, still_runs: bool) -> Outcome | None:
    """A process had the message, and has since ended or turned to another chat without a word."""
    reader = proof.chat_that_read(home, message)
    if reader == chat.session_id:
        return _news(home, chat.session_id, chat.cwd, None, message, 0)
    if reader:
        return Unknown(
            reason_code="went_to_next_chat",
            reason=f"the user cleared or left the chat while it waited, so it was read in chat {reader} instead",
        )
    return None if still_runs else statuses.EXITED
