"""Who is in the registry: what discovery saw, what hosts said, and what the user entered."""

import hashlib
import time
from collections.abc import Iterable, Sequence

import attrs
from attrs import evolve

from .chats import LOCAL, Agent, Chat, Source
from .errors import AxiOwlError
from .hub import Hub
from .mailbox import MAILBOX
from .manager import prefix_of
from .nodes import get_node
from .store import agents, messages
from .text import MAX_NAME, checked_name, clip, one_line

_EVIDENCE: tuple[Source, ...] = ("discovered", "mcp_host_metadata", "manual")
_SEEN_AGAIN_AFTER = 60
_FACTS = tuple(attrs.fields_dict(Chat))


def address_of(hub: Hub, chat: Chat) -> str:
    address = f"{prefix_of(hub.plugins.provider(chat.provider))}:{chat.session_id}"
    return address if chat.node_id == LOCAL else f"{address}@{chat.node_id}"


def observe(hub: Hub, chats: Iterable[Chat], source: Source = "discovered") -> list[Agent]:
    """Enter what was just seen of some chats. Nothing is written for a chat that is as it was."""
    now = time.time()
    seen: dict[str, Agent] = {}
    news: dict[str, Chat] = {}
    for chat in chats:
        address = address_of(hub, chat)
        known = agents.get(hub.store, address)
        seen[address] = _merged(known, chat, address, source, now)
        if known is None or _differs(known, seen[address]):
            news[address] = chat
    if news:
        with hub.store.transaction(quiet=True, synced=False):
            for address, chat in news.items():
                known = agents.get(hub.store, address)
                seen[address] = _with_handle(hub, _merged(known, chat, address, source, now))
                agents.save(hub.store, seen[address])
                if source != "discovered" and (known is None or known.source != seen[address].source):
                    messages.log(hub.store, "evidence", "", {"address": address, "source": source})
    return list(seen.values())


def note(hub: Hub, address: str, **fields: object) -> Agent | None:
    """Change some fields of a row, if it is still there."""
    with hub.store.transaction(quiet=True):
        if agent := agents.get(hub.store, address):
            agent = evolve(agent, **fields)  # type: ignore[arg-type]
            agents.save(hub.store, agent)
    return agent


def add_agent(
    hub: Hub, *, name: str, provider: str, session_id: str, node_id: str = LOCAL, aliases: Sequence[str] = ()
) -> Agent:
    """Give a chat a name of the user's own. Discovery never changes it."""
    with hub.store.transaction():
        agent = row_for(hub, provider.lower(), session_id, node_id)
        agent = evolve(
            agent,
            registered_name=checked_name(name),
            aliases=tuple(map(checked_name, aliases)) or agent.aliases,
            source="manual",
            sendable=True,
        )
        agents.save_with_names(hub.store, agent)
        messages.log(
            hub.store, "evidence", "", {"address": agent.address, "source": "manual", "name": agent.name}
        )
    return agent


def row_for(hub: Hub, provider: str, session_id: str, node_id: str) -> Agent:
    """The row of a chat that the user names by its ids: the one there is, or a new one, not yet saved."""
    on_node = hub.plugins.provider(provider).reaches_nodes
    if on_node == (node_id.lower() == LOCAL):
        advice = "needs a node" if on_node else "is local; for a node, use the remote provider"
        raise AxiOwlError(f"provider {provider} {advice}", "bad_input")
    node_id = get_node(hub, node_id).node_id if on_node else LOCAL
    chat = Chat(provider=provider, session_id=checked_name(session_id, "session id"), node_id=node_id)
    address = address_of(hub, chat)
    return agents.get(hub.store, address) or _with_handle(
        hub, _merged(None, chat, address, "manual", time.time())
    )


def own_mailbox(hub: Hub, name: str) -> Agent:
    """A mailbox that always exists."""
    return agents.get(hub.store, f"{MAILBOX}:{name}") or add_agent(
        hub, name=name, provider=MAILBOX, session_id=name
    )


def _merged(known: Agent | None, chat: Chat, address: str, source: Source, now: float) -> Agent:
    facts = {name: getattr(chat, name) for name in _FACTS}
    facts["title"] = clip(one_line(chat.title[: 2 * MAX_NAME]).strip(), MAX_NAME)
    if chat.sandbox != "unknown":
        facts["sandbox_seen_at"] = now
    if known is None:
        return Agent(**facts, address=address, source=source, first_seen_at=now, last_seen_at=now)
    if chat.sandbox == "unknown":
        facts["sandbox"] = known.sandbox
    if known.source == "manual":
        facts["sendable"] = known.sendable
    facts["details"] = {**known.details, **chat.details}
    facts["active_at"] = chat.active_at or known.active_at
    facts |= {"source": max(source, known.source, key=_EVIDENCE.index), "last_seen_at": now}
    return Agent(**vars(known) | facts)


def _differs(known: Agent, seen: Agent) -> bool:
    """Times and busy-or-idle change at every turn, and are not worth a write in the path of a send."""
    if abs(seen.last_seen_at - known.last_seen_at) > _SEEN_AGAIN_AFTER:
        return True
    status = known.status if {known.status, seen.status} == {"idle", "busy"} else seen.status
    times = {name: getattr(known, name) for name in ("last_seen_at", "sandbox_seen_at", "active_at")}
    return vars(known) != vars(seen) | times | {"status": status}


def _with_handle(hub: Hub, agent: Agent) -> Agent:
    if agent.handle:
        return agent
    digits = hashlib.sha256(agent.address.encode()).hexdigest()
    handles = (f"{agent.provider.lower().partition('_')[0]}-{digits[:length]}" for length in range(5, 65))
    return evolve(agent, handle=next(each for each in handles if not agents.handle_is_taken(hub.store, each)))
