"""Asking after messages, waiting for them, and calling them off."""

import threading
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from typing import Literal

from . import courier_control, delivery, records, rounds, states
from .bell import Bell
from .chats import Agent
from .errors import AxiOwlError
from .frozen import frozen
from .hub import Hub
from .locks import Lock, try_lock
from .mailbox import MAILBOX
from .messages import ARRIVED, Goal, Message, Receipt
from .outcomes import Accepted
from .receipts import receipt_of
from .store import messages

Ending = Literal["met", "failed", "no_answer", "needs_user", "peer_wrote", "timeout"]
_WORST_FIRST: tuple[Ending, ...] = ("failed", "needs_user", "no_answer", "met")

_CANCEL_PATIENCE = 5.0
_HANDED_OVER = Accepted(
    method=states.TOOL_RESULT,
    reason_code="tool_result",
    reason="the chat was waiting, and got it as the result of that call",
)


@frozen
class Waited:
    ended: Ending
    receipts: list[Receipt]


def get_message(hub: Hub, message_id: str) -> Message:
    return messages.get(hub.store, message_id)


def receipt(hub: Hub, message_id: str) -> Receipt:
    """A message's receipt, checked afresh with its provider."""
    return receipt_of(hub, delivery.follow_up(hub, get_message(hub, message_id)))


def cancel(hub: Hub, message_id: str) -> Receipt:
    """Call a message off. It fails only once whoever holds it has let it go."""
    message = delivery.follow_up(hub, get_message(hub, message_id))
    if message.state in ARRIVED or message.method == states.TOOL_RESULT:
        raise AxiOwlError(f"message {message.id} has already reached {message.target_name}", "too_late")
    if message.state != "failed":
        message = messages.change(hub.store, message.id, cancelled=True, told="failure", due_at=time.time())
        message = delivery.take_back(hub, message, delivery.given_up(message), patience=10)
    if message.state != "failed":
        return wait(hub, [message.id], "delivered", timeout=_CANCEL_PATIENCE).receipts[0]
    return receipt_of(hub, message)


def wait(
    hub: Hub,
    message_ids: Sequence[str],
    goal: Goal,
    *,
    timeout: float,
    any_one: bool = False,
    waiter: Agent | None = None,
    stop: threading.Event | None = None,
) -> Waited:
    """Wait until all of the messages, or any one, reach the goal or cannot without help.

    `waiter` is the sender, if it is the one waiting: it then needs no notice of what it sees here, and a
    chat stops waiting when a peer writes to it, since that peer may be waiting in turn.
    """
    started = time.monotonic()
    next_check = started
    with closing(Bell(hub.root)) as bell:
        while True:
            current = [get_message(hub, each) for each in message_ids]
            if checking := time.monotonic() >= next_check:
                current = [
                    each if _ending(hub, each, goal) == "met" else delivery.follow_up(hub, each)
                    for each in current
                ]
                courier_control.revive(hub)
                next_check = time.monotonic() + min(max((time.monotonic() - started) / 5, 0.015), 0.5)
            endings = [_ending(hub, each, goal) for each in current]
            ended: Ending | None = None
            if any_one and "met" in endings:
                ended = "met"
            elif any(endings) if any_one else all(endings):
                ended = next(ending for ending in _WORST_FIRST if ending in endings)
            elif checking and waiter and _peer_wrote(hub, waiter, current):
                ended = "peer_wrote"
            elif time.monotonic() - started >= timeout or (stop and stop.is_set()):
                ended = "timeout"
            if ended:
                break
            bell.wait(min(next_check, started + timeout) - time.monotonic())
    for message in current:
        if waiter and message.sender == waiter.address and not (stop and stop.is_set()):
            records.mark_told(hub, message)
    return Waited(ended, [receipt_of(hub, each) for each in current])


class Reservation:
    """Keeps replies to some messages out of their sender's chat while a call of that chat waits for them.

    If this process dies, the locks go and the replies are delivered as usual.
    """

    def __init__(self, hub: Hub, message_ids: Sequence[str]) -> None:
        self._hub = hub
        self._locks: dict[str, Lock] = {}
        for message_id in message_ids:
            if lock := try_lock(delivery.reservation_path(hub, message_id), timeout=0.1):
                self._locks[message_id] = lock

    def release(self, handed_over: Collection[str] = ()) -> None:
        """End it. `handed_over` has the ids of the replies that the chat has now been given, whole."""
        try:
            for reply_id in handed_over:
                delivery.take_back(self._hub, get_message(self._hub, reply_id), _HANDED_OVER, patience=10)
        finally:
            # The files stay, since the chat's next call may be taking the same locks already.
            for lock in self._locks.values():
                lock.release()
        for sender in {get_message(self._hub, message_id).sender for message_id in self._locks}:
            rounds.work_on(self._hub, sender, also=delivery.RESERVED.reason_code)


def _ending(hub: Hub, message: Message, goal: Goal) -> Ending | None:
    if message.state == "failed":
        return "failed"
    if goal == "delivered" and (message.state in ARRIVED or message.method == states.TOOL_RESULT):
        return "met"
    if messages.answer_to(hub.store, message.id):
        return "met"
    if states.trouble(message) == "stall":
        return "needs_user"
    turn_is_over = message.state == "delivered" and message.turn and not states.is_unsettled(message)
    return "no_answer" if turn_is_over and message.expect_reply else None


def _peer_wrote(hub: Hub, waiter: Agent, awaited: Sequence[Message]) -> bool:
    """Whether a message from an awaited peer is kept from the waiter only by the turn that this wait prolongs."""
    if waiter.provider == MAILBOX:
        return False
    peers = {message.target for message in awaited if not messages.answer_to(hub.store, message.id)}
    ids = {message.id for message in awaited}
    for entry in messages.agenda(hub.store, waiter.address):
        if entry["sender"] in peers and entry["state"] not in (*ARRIVED, "failed") and not entry["held"]:
            message = get_message(hub, entry["id"])
            if message.reply_to not in ids and delivery.follow_up(hub, message).state not in ARRIVED:
                return True
    return False
