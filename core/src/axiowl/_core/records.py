"""The only place that writes a message's state: storing a new one, and recording what became of it."""

import time
import uuid
from typing import Any

from attrs import evolve

from . import guards, registry, states
from .chats import COORDINATOR, LOCAL, Agent
from .hub import Hub
from .messages import MAX_BODY_BYTES, Kind, Message
from .outcomes import SANDBOX_HOLD, NotYet, Outcome
from .settings import DAY
from .store import agents, messages
from .text import clip, wrapping

NOTICE_SENDER = "axiowl"
_PRUNE_EVERY = 256


def compose(
    sender: Agent,
    target: Agent,
    body: str,
    *,
    kind: Kind = "message",
    reply_to: str = "",
    expect_reply: bool = False,
    **fields: Any,
) -> Message:
    """A new message with its visible text, which is built here once."""
    message_id, now = str(uuid.uuid4()), time.time()
    # A node has its own `operator`, and may have a chat with the sender's title.
    signature = sender.name if target.node_id == LOCAL else f"{sender.name}@{COORDINATOR}"
    head, tail = wrapping(message_id, signature, kind=kind, reply_to=reply_to, expect_reply=expect_reply)
    return Message(
        id=message_id,
        kind=kind,
        head=head,
        body=body,
        tail=tail,
        sender=sender.address,
        sender_name=sender.name,
        sender_sandbox=sender.sandbox,
        target=target.address,
        target_name=target.name,
        provider=target.provider,
        reply_to=reply_to,
        expect_reply=expect_reply,
        reason_code="stored",
        reason="it is stored, and the provider does not have it yet",
        created_at=now,
        updated_at=now,
        due_at=now,
        **fields,
    )


def store(hub: Hub, message: Message) -> None:
    with hub.store.transaction():
        seq = messages.add(hub.store, message)
        if (
            message.reply_to
            and message.kind == "message"
            and (original := messages.find(hub.store, message.reply_to))
        ):
            _save(hub, original, states.replied(original))
        if seq % _PRUNE_EVERY == 0:
            messages.prune(hub.store, seq, before=time.time() - hub.settings.keep_days * DAY)


def record(hub: Hub, message_id: str, outcome: Outcome) -> Message:
    """Enter what an edge showed about a message."""
    with hub.store.transaction():
        old = messages.get(hub.store, message_id)
        if outcome.reason_code == SANDBOX_HOLD.reason_code:
            outcome = guards.sandbox_hold(hub, old)
        new = states.advance(old, outcome)
        stalled = (outcome.stalled or new.turn == "waiting_for_approval") and new.state != "failed"
        new = evolve(
            new,
            held=states.is_unsent(new)
            and isinstance(outcome, NotYet)
            and outcome.reason_code in guards.HOLDS,
            stalled_at=(old.stalled_at or time.time()) if stalled else None,
        )
        new = _save(hub, old, new, outcome.retry_in)
        if new.state != old.state:
            _note_on_target(hub, new)
        if new.state == "delivered" and new.turn == "completed" and new.expect_reply and outcome.final_text:
            _answer_with_final_text(hub, new, outcome.final_text)
    return new


def begin_attempt(hub: Hub, message: Message) -> Message:
    """`message` must have been read in this transaction."""
    begun = evolve(message, attempting=True, attempted_at=time.time(), due_at=_next_look(hub, message, 1))
    return messages.update(hub.store, message, begun)


def postpone(hub: Hub, message_id: str, retry_in: float | None = None, **fields: Any) -> Message:
    """Set the next look at a message of which there is no news."""
    with hub.store.transaction(quiet=True):
        old = messages.get(hub.store, message_id)
        new = evolve(old, **fields)
        return messages.update(hub.store, old, evolve(new, due_at=_next_look(hub, new, retry_in)))


def mark_told(hub: Hub, message: Message) -> None:
    """The sender has just seen this receipt, so it needs no notice of what is in it."""
    if trouble := states.untold_trouble(message):
        postpone(hub, message.id, told=trouble)


def notify_sender(hub: Hub, message_id: str, what: str) -> None:
    """Tell a sender of trouble with its message, once."""
    with hub.store.transaction():
        message = messages.get(hub.store, message_id)
        sender = agents.get(hub.store, message.sender)
        if sender and states.untold_trouble(message):
            body = f"Your message {message.id} to {clip(message.target_name, 60)!r} {what}"
            axiowl = Agent(provider="", session_id="", address=NOTICE_SENDER, registered_name=NOTICE_SENDER)
            expiry = time.time() + hub.settings.expire_seconds
            store(
                hub,
                compose(axiowl, sender, body, kind="notice", wake=False, told="failure", expires_at=expiry),
            )
        mark_told(hub, message)


def _save(hub: Hub, old: Message, new: Message, retry_in: float | None = None) -> Message:
    if (new.state, new.turn, new.reason_code) != (old.state, old.turn, old.reason_code):
        new = evolve(new, updated_at=time.time())
    return messages.update(hub.store, old, evolve(new, due_at=_next_look(hub, new, retry_in)))


def _next_look(hub: Hub, message: Message, retry_in: float | None) -> float | None:
    # A plugin that is missing now may be back later, and have news then.
    checkable = hub.plugins.offers(message.provider, "check") or message.provider not in hub.plugins.providers
    return states.next_look(message, time.time(), checkable=checkable, retry_in=retry_in)


def _note_on_target(hub: Hub, message: Message) -> None:
    if message.state == "delivered":
        registry.note(hub, message.target, last_verified_at=message.updated_at, last_error="")
    elif message.state == "failed" and message.attempted_at and not message.cancelled:
        registry.note(hub, message.target, last_error=message.reason)


def _answer_with_final_text(hub: Hub, question: Message, text: str) -> None:
    asker, chat = agents.get(hub.store, question.sender), agents.get(hub.store, question.target)
    # A node is not trusted with words that the local chat did not choose to send it.
    if not asker or not chat or asker.node_id != LOCAL or messages.answer_to(hub.store, question.id):
        return
    text = text.encode(errors="replace").decode()
    if len(text.encode()) > MAX_BODY_BYTES:
        text = "(AxiOwl: the turn's final text is too long to relay; open that chat to read it.)"
    store(hub, compose(chat, asker, text, kind="turn", reply_to=question.id, told="failure"))
