"""Moves stored messages on: one attempt at a time for each chat, then looks for evidence."""

import time
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path

from attrs import evolve

from . import bell, discovery, edges, guards, records, registry, states
from .chats import LOCAL, Agent, Chat
from .errors import AxiOwlError
from .hub import Hub
from .locks import Lock, is_locked, try_lock
from .messages import Message
from .outcomes import FROM_COURIER, SANDBOX_HOLD, NotSent, NotYet, Outcome
from .settings import DAY
from .store import agents, messages

BEHIND = NotYet(
    reason_code="behind_earlier",
    reason="it waits behind an earlier message from the same sender, to keep their order",
    retry_in=5,
)
RESERVED = NotYet(
    reason_code="reserved",
    reason="the chat is waiting for this reply, and gets it as the result of that call",
    retry_in=1,
)
_JUST_SEEN = 1.0


def attempt(
    hub: Hub,
    message: Message,
    chat: Agent | None = None,
    *,
    patience: float = 0,
    route: edges.Route | None = None,
) -> Message:
    """Try to hand an unsent message to its provider, waiting `patience` seconds for the chat's lock.

    `chat` is its target, if that was just looked up. `route` stands in for the `deliver` hook, under its rules.
    """
    lock = lock_target(hub, message.target, patience)
    if lock is None:
        return records.postpone(hub, message.id, 0.25)
    with ExitStack() as locks:
        locks.enter_context(lock)
        locked_target, chat = message.target, chat or target_of(hub, message)
        is_stale = abs(time.time() - chat.sandbox_seen_at) > _JUST_SEEN
        if message.confined_only and is_stale and not _is_allowed(hub, message, chat):
            chat = discovery.refreshed(hub, chat)
        with hub.store.transaction(quiet=True):
            # `allow` and `cancel` take no lock, so what they change is read where the result is written.
            message = messages.get(hub.store, message.id)
            if message.target != locked_target or not (message.attempting or states.is_unsent(message)):
                return message
            confined_only = message.confined_only and not _is_allowed(hub, message, chat)
            if obstacle := _obstacle(hub, message, chat, confined_only):
                message = records.record(hub, message.id, obstacle)
            else:
                message = records.begin_attempt(hub, message)
        if obstacle:
            bell.ring(hub.root)
            return message
        return _call_provider(hub, chat, evolve(message, confined_only=confined_only), route, locks.pop_all())


def follow_up(hub: Hub, message: Message) -> Message:
    """Look afresh at a message that its provider has, or may have."""
    if message.attempting:
        message = attempt(hub, message)
    if message.attempting or not states.is_unsettled(message) or not edges.may_call(hub, message.provider):
        return message
    # A call that outlasted its time may yet send the message, whatever the provider shows now.
    may_be_sending = message.state == "uncertain" and is_locked(_lock_path(hub.root, message.target))
    outcome = edges.check(hub, target_of(hub, message), message)
    if may_be_sending and isinstance(outcome, NotYet | NotSent):
        outcome = None
    stalled = outcome is not None and (outcome.stalled or outcome.turn == "waiting_for_approval")
    if outcome is None or (
        states.advance(message, outcome) == message and stalled == bool(message.stalled_at)
    ):
        retry_in = outcome.retry_in if outcome else None
        return records.postpone(hub, message.id, retry_in) if hub.in_courier else message
    with hub.store.transaction():
        # No lock is held while asking, so the answer may be about an attempt that is now in the past.
        current = messages.get(hub.store, message.id)
        if current.attempted_at != message.attempted_at or not states.is_unsettled(current):
            return current
        return records.record(hub, message.id, outcome)


def take_back(hub: Hub, message: Message, outcome: Outcome, *, patience: float = 0) -> Message:
    """Record `outcome` if the message can be kept from its chat: it is unsent, or its provider lets it go."""
    lock = lock_target(hub, message.target, patience)
    if lock is None:
        return message
    with lock:
        message = messages.get(hub.store, message.id)
        if (states.is_unsent(message) and not message.attempting) or (
            states.is_with_others(message)
            and edges.may_call(hub, message.provider)
            and edges.withdraw(hub, target_of(hub, message), message)
        ):
            return records.record(hub, message.id, outcome)
    return message


def discard(hub: Hub, message: Message) -> bool:
    """Forget a message that has never been sent, so that its id can be used again. False if it may have been."""
    lock = lock_target(hub, message.target, patience=10)
    if lock is None:
        return False
    with lock, hub.store.transaction():
        message = messages.get(hub.store, message.id)
        if unsent := states.is_unsent(message) and not message.attempting:
            messages.remove(hub.store, message.id)
    return unsent


def given_up(message: Message) -> NotSent:
    if message.cancelled:
        return NotSent(reason_code="cancelled", reason="it was cancelled before it arrived")
    return NotSent(
        reason_code="expired", reason=f"it expired before it arrived ({message.reason}); send it again"
    )


def target_of(hub: Hub, message: Message) -> Agent:
    """The message's chat. It has no session id if it is still to be created, or has left the registry."""
    node_id = message.new_chat.node_id if message.new_chat else LOCAL
    return agents.get(hub.store, message.target) or Agent(
        provider=message.provider, session_id="", address=message.target, node_id=node_id
    )


def lock_target(hub: Hub, address: str, patience: float = 0) -> Lock | None:
    return try_lock(_lock_path(hub.root, address), patience)


@lru_cache
def _lock_path(root: Path, address: str) -> Path:
    return root / "locks" / guards.fingerprint(address)


def reservation_path(hub: Hub, message_id: str) -> Path:
    """Locked by the call that waits for this message's reply."""
    return hub.root / "locks" / f"reply-{guards.fingerprint(message_id)}"


def sweep_reservations(hub: Hub) -> None:
    for path in (hub.root / "locks").glob("reply-*"):
        with suppress(OSError, AxiOwlError):
            if time.time() - path.stat().st_mtime > DAY and not is_locked(path):
                path.unlink()


def _obstacle(hub: Hub, message: Message, chat: Agent, confined_only: bool) -> Outcome | None:
    if message.attempting:
        return edges.unknown("interrupted", "its sender stopped in mid-send")
    if states.is_given_up(message, time.time()):
        return given_up(message)
    if message.held:
        return NotYet(reason_code=message.reason_code, reason=message.reason, stalled=True)
    if not chat.enabled or not (chat.session_id or message.target.startswith("new:")):
        return NotSent(reason_code="disabled", reason="its target was disabled or removed while it waited")
    if confined_only and chat.sandbox == "unconfined" and chat.node_id == LOCAL:
        return SANDBOX_HOLD
    if message.reply_to and is_locked(reservation_path(hub, message.reply_to)):
        return RESERVED
    if messages.waits_behind_another(hub.store, message):
        return BEHIND
    if message.provider not in hub.plugins.providers:
        return NotYet(
            reason_code="no_plugin", reason=f"no plugin provides {message.provider}; see `axiowl plugins`"
        )
    return None if edges.may_call(hub, message.provider) else FROM_COURIER


def _call_provider(
    hub: Hub, chat: Agent, message: Message, route: edges.Route | None, locks: ExitStack
) -> Message:
    """A call that outlasts its time keeps the locks, so nothing can be sent again while it may still send."""

    def announce(created: Chat) -> None:
        if lock := lock_target(hub, registry.address_of(hub, created), patience=10):
            locks.enter_context(lock)
        bind(hub, message.id, created)

    def call_and_record() -> Message:
        with locks:
            return records.record(hub, message.id, edges.hand_over(hub, chat, message, announce, route))

    try:
        return edges.in_time(hub, message.provider, call_and_record)
    except AxiOwlError as error:
        if error.code != "provider_timeout":
            raise AxiOwlError(
                f"message {message.id} may have been sent, but that could not be recorded: {error}",
                error.code,
            ) from error
        with hub.store.transaction():
            current = messages.get(hub.store, message.id)
            if not current.attempting:
                return current
            return records.record(hub, message.id, edges.unknown(error.code, str(error)))


def bind(hub: Hub, message_id: str, created: Chat) -> Agent:
    """Address a create's first message to the chat that now exists, and give that chat its name."""
    with hub.store.transaction():
        message = messages.get(hub.store, message_id)
        agent = registry.observe(hub, [created])[0]
        name = message.new_chat.name if message.new_chat else agent.title
        if not agent.title and agent.node_id == LOCAL and not agents.named(hub.store, name):
            agent = evolve(agent, registered_name=name)
            agents.save_with_names(hub.store, agent)
        messages.change(hub.store, message_id, target=agent.address, target_name=agent.name)
    return agent


def _is_allowed(hub: Hub, message: Message, chat: Agent) -> bool:
    sender = agents.get(hub.store, message.sender)
    return sender is not None and guards.is_allowed(hub, sender, chat)
