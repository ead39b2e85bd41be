"""The way of a message: resolve, check, wrap, store, deliver, receipt."""

import time
from contextlib import closing
from pathlib import Path

from attrs import evolve

from . import courier_control, delivery, edges, guards, names, records, states
from .bell import Bell
from .chats import COORDINATOR, LOCAL, Agent, NewChat, name_key
from .errors import AxiOwlError
from .hub import Hub
from .messages import Draft, Kind, Message, Receipt
from .nodes import get_node
from .outcomes import FROM_COURIER
from .receipts import receipt_of
from .store import agents, messages
from .text import check_body, checked_name

_CALLERS_HEAD_START = 2.0
"""The courier leaves a new message alone for this long, since its caller is about to send it."""
_COURIERS_HEAD_START = 0.004
"""The system wakes the courier on the core that rang for it, where whatever we do holds it up."""
_PATIENCE = 20.0


def send(hub: Hub, sender: Agent, draft: Draft) -> Receipt:
    """Send one message, and say what is known of it."""
    _check(draft)
    if earlier := _keyed_earlier(hub, sender, draft):
        return _dispatch(hub, earlier)
    target = _target(hub, sender, draft)
    return _dispatch(hub, accept(hub, sender, target, draft, synced=False), target)


def create(hub: Hub, sender: Agent, request: NewChat, draft: Draft) -> Receipt:
    """Create a chat, with the draft as its first message."""
    _check(draft)
    request = checked_request(hub, request)
    if earlier := _keyed_earlier(hub, sender, draft, request):
        return _dispatch(hub, earlier)
    target = chat_to_be(hub, request)
    return _dispatch(hub, accept(hub, sender, target, draft, new_chat=request, synced=False))


def accept(
    hub: Hub,
    sender: Agent,
    target: Agent,
    draft: Draft,
    *,
    new_chat: NewChat | None = None,
    kind: Kind = "message",
    relayed: tuple[str, str, str] | None = None,
    synced: bool = True,
) -> Message:
    """Check a message and store it; or return the earlier one that it repeats.

    `relayed` is the id, header and closing line of a message that a coordinator has already wrapped. That
    coordinator runs the loop guard, in both directions. Notice of trouble is given where the sender is.
    If it is not `synced` to the disk here, it will be with its first attempt.
    """
    _check(draft)
    _check_parties(hub, sender, target)
    by_title = target.node_id != LOCAL and name_key(draft.to.rpartition("@")[0]) == name_key(target.title)
    message = records.compose(
        sender,
        target,
        draft.body,
        kind=kind,
        reply_to=draft.reply_to.strip().lower(),
        expect_reply=draft.expect_reply,
        steer=draft.steer,
        wake=draft.wake,
        key=draft.key,
        digest=_digest(target.address, draft, new_chat),
        new_chat=new_chat,
        addressed_title=target.title if by_title else "",
        confined_only=sender.sandbox == "confined" and not draft.reply_to,
        expires_at=None
        if draft.reply_to
        else time.time() + (draft.expires_in or hub.settings.expire_seconds),
        told="failure" if relayed or kind != "message" or sender.node_id != LOCAL else "",
    )
    for_courier = not edges.may_call(hub, target.provider)
    if for_courier:
        message = states.advance(message, FROM_COURIER)
    else:
        message = evolve(message, due_at=message.created_at + _CALLERS_HEAD_START)
    if relayed:
        message = evolve(message, id=relayed[0], head=relayed[1], tail=relayed[2])
    with hub.store.transaction(quiet=not (draft.reply_to or for_courier), synced=synced):
        if earlier := _repeated(hub, message):
            return earlier
        records.store(hub, message)
        if for_courier and message.confined_only:
            agents.note_sandbox(hub.store, target)  # So that the courier need not ask again.
        counted = not relayed and kind == "message" and target.provider != COORDINATOR
        if counted and (hold := guards.count_send(hub, message)):
            return records.record(hub, message.id, hold)
    return message


def dispatch(hub: Hub, message: Message, target: Agent | None = None) -> Message:
    """Deliver an accepted message from this process if it can be, and leave the rest to the courier."""
    if not states.is_unsent(message):
        message = delivery.follow_up(hub, message)
    elif message.reason_code != FROM_COURIER.reason_code or hub.in_courier:
        message = delivery.attempt(hub, message, target, patience=_PATIENCE)
    if message.due_at is not None:
        courier_control.start_courier(hub)
    return message


def _dispatch(hub: Hub, message: Message, target: Agent | None = None) -> Receipt:
    if message.reason_code == FROM_COURIER.reason_code:
        time.sleep(_COURIERS_HEAD_START)
    message = dispatch(hub, message, target)
    if _is_about_to_go(message) and not hub.in_courier:
        deadline = time.monotonic() + _PATIENCE
        with closing(Bell(hub.root)) as bell:
            while (
                _is_about_to_go(message := messages.get(hub.store, message.id))
                and time.monotonic() < deadline
            ):
                bell.wait(0.5)
    if not message.attempted_at:
        hub.store.sync()
    records.mark_told(hub, message)
    return receipt_of(hub, message)


def _is_about_to_go(message: Message) -> bool:
    # A quick reply can be stored before the attempt ends, and only its end tells the method and evidence.
    return message.attempting or states.is_untried(message)


def _target(hub: Hub, sender: Agent, draft: Draft) -> Agent:
    if not draft.reply_to:
        return names.resolve(hub, draft.to, strict=draft.strict)
    original = messages.get(hub.store, draft.reply_to)
    if original.kind == "notice":
        raise AxiOwlError("that is a notice from AxiOwl, which takes no reply", "bad_reply")
    if original.target != sender.address:
        raise AxiOwlError(
            f"message {original.id} was sent to {original.target_name}, so only that agent can reply to it; "
            "send a new message instead",
            "bad_reply",
        )
    if draft.to and not _means(hub, draft, original.sender, original.sender_name):
        raise AxiOwlError(
            f"message {original.id} came from {original.sender_name}, not {draft.to!r}; give only one of the two",
            "bad_reply",
        )
    return names.resolve(hub, original.sender, strict=draft.strict)


def _means(hub: Hub, draft: Draft, address: str, name: str) -> bool:
    """Whether `draft.to` is this agent, by the name that it had then or by any that it has now."""
    if name_key(draft.to) in (name_key(name), name_key(address)):
        return True
    return names.resolve(hub, draft.to, strict=draft.strict).address == address


def _keyed_earlier(hub: Hub, sender: Agent, draft: Draft, new_chat: NewChat | None = None) -> Message | None:
    """A retry is recognised before any name is resolved, since the chat may have been renamed by now."""
    earlier = messages.with_key(hub.store, sender.address, draft.key) if draft.key else None
    if earlier is None:
        return None
    same_target = new_chat or not draft.to or _means(hub, draft, earlier.target, earlier.target_name)
    if not same_target or earlier.digest != _digest(earlier.target, draft, new_chat):
        raise _key_in_use(earlier)
    return earlier


def _repeated(hub: Hub, message: Message) -> Message | None:
    if not message.key:
        return messages.uncertain_twin(hub.store, message.sender, message.digest)
    earlier = messages.with_key(hub.store, message.sender, message.key)
    if earlier and earlier.digest != message.digest:
        raise _key_in_use(earlier)
    return earlier


def _key_in_use(earlier: Message) -> AxiOwlError:
    return AxiOwlError(
        f"the key {earlier.key!r} belongs to message {earlier.id}, which has another text or target; use a new key",
        "key_in_use",
    )


def _digest(target: str, draft: Draft, new_chat: NewChat | None) -> str:
    return guards.fingerprint(new_chat or target, draft.reply_to.strip().lower(), draft.body)


def _check(draft: Draft) -> None:
    check_body(draft.body)
    if draft.key:
        checked_name(draft.key, "key")
    if draft.expires_in is not None and not draft.expires_in > 0:
        raise AxiOwlError("the time to expiry must be above 0", "bad_input")


def _check_parties(hub: Hub, sender: Agent, target: Agent) -> None:
    for agent in (sender, target):
        if not agent.enabled:
            advice = f"run `axiowl registry enable {agent.handle}`"
            raise AxiOwlError(f"{agent.name} is disabled, so nothing was sent; {advice}", "disabled")
    if not target.sendable:
        raise AxiOwlError(
            f"{target.name} cannot be sent to: it is archived, or nothing shows that it can be reached; open it first",
            "not_sendable",
        )
    hub.plugins.provider(target.provider)
    if target.node_id != LOCAL and not get_node(hub, target.node_id).enabled:
        raise AxiOwlError(
            f"node {target.node_id} is disabled; run `axiowl node enable --id {target.node_id}`", "disabled"
        )


def checked_request(hub: Hub, request: NewChat) -> NewChat:
    request = evolve(request, name=checked_name(request.name))
    if request.node_id != LOCAL:
        return evolve(request, node_id=get_node(hub, request.node_id).node_id)
    folder = Path(request.cwd).expanduser().absolute()
    if not folder.is_dir():
        raise AxiOwlError(f"the folder {folder} does not exist, so no chat was created", "bad_input")
    return evolve(request, cwd=str(folder))


def chat_to_be(hub: Hub, request: NewChat) -> Agent:
    local = request.node_id == LOCAL
    provider = hub.plugins.provider(request.provider) if local else hub.plugins.node_provider()
    if not hub.plugins.offers(provider.name, "create_agent"):
        raise AxiOwlError(f"provider {provider.name} cannot create chats", "unsupported")
    if local:
        names.refuse_if_taken(hub, request.name)
    address = guards.new_chat_address(request.provider, request.node_id)
    return Agent(
        provider=provider.name, session_id="", address=address, title=request.name, node_id=request.node_id
    )
