"""From what someone typed to exactly one agent."""

from collections.abc import Sequence

from . import discovery, registry
from .chats import LOCAL, OPEN, Agent, Chat, Node, name_key
from .errors import AxiOwlError
from .extensions import McpCall
from .hub import Hub
from .mailbox import MAILBOX, OPERATOR
from .manager import describe, prefix_of
from .nodes import find_node
from .store import agents
from .text import MAX_NAME, checked_name

_LONGEST_ADDRESS = 2 * MAX_NAME


def resolve(hub: Hub, name: str, *, strict: bool = False) -> Agent:
    """By address, then registered name or mailbox, then an open chat's title, then a closed chat's.

    With `strict`, only the registry is read and no provider is asked.
    """
    name = name.strip()
    if not name or len(name) > _LONGEST_ADDRESS:
        raise AxiOwlError(f"a target is a name of 1 to {MAX_NAME} characters, or an address", "bad_input")
    found = _candidates(hub, name, strict)
    return _only(name, found.agents) or _refuse_unknown(hub, name, found, strict)


def identify(hub: Hub, call: McpCall) -> Agent:
    """The chat behind an MCP call, by the host's word alone."""
    chat: Chat | None = None
    if call.provider in hub.plugins.providers:
        try:
            chat = hub.plugins.ask(call.provider, "identify_caller", hub=hub, call=call)
        except Exception as error:
            raise AxiOwlError(
                f"cannot tell which chat is calling: {describe(error)}", "unidentified_caller"
            ) from error
    if chat is None:
        raise AxiOwlError(
            "the host did not say which chat is calling, so nothing was done; connect this program with "
            "`axiowl setup`, or use `axiowl send` in a terminal",
            "unidentified_caller",
        )
    return registry.observe(hub, [chat], "mcp_host_metadata")[0]


def mailbox(hub: Hub, name: str = OPERATOR, *, create: bool = True) -> Agent:
    """The mailbox with this name. It can never be a chat's name, so nobody can send as a chat."""
    name = checked_name(name)
    agent = agents.get(hub.store, name) or _by_registered_name(hub, name)
    if agent and agent.provider == MAILBOX:
        return agent
    if not create:
        raise AxiOwlError(
            f"no mailbox is called {name!r}; `send --from` or `inbox --follow` makes one", "unknown_name"
        )
    refuse_if_taken(hub, name)
    return registry.add_agent(hub, name=name, provider=MAILBOX, session_id=name_key(name))


def refuse_if_taken(hub: Hub, name: str, *, by_other_than: str = "") -> None:
    """A new name must not hide another agent, or tie with one."""
    try:
        owners = _first_tier(_candidates(hub, name, strict=False).agents)
    except AxiOwlError as error:
        if error.code == "unknown_name":  # A node's answer.
            return
        raise
    if len(owners) > 1:
        raise AxiOwlError(f"other chats are called {name!r}; choose another name", "name_taken")
    if owners and owners[0].address != (by_other_than or f"{MAILBOX}:{name_key(name)}"):
        raise AxiOwlError(f"{name!r} is the name of {owners[0].address}; choose another name", "name_taken")


def _candidates(hub: Hub, name: str, strict: bool) -> discovery.Found:
    if agent := _by_address(hub, name, strict) or _by_registered_name(hub, name):
        return discovery.Found([agent])
    if on_node := _split_at_node(hub, name):
        return discovery.Found(_on_node(hub, *on_node, strict))
    return _by_title(hub, name, strict)


def _by_address(hub: Hub, address: str, strict: bool) -> Agent | None:
    prefix, colon, session_id = address.partition(":")
    if not colon:
        return None
    if agent := agents.get(hub.store, address) or agents.get(hub.store, address.lower()):
        return agent if agent.sendable or strict else discovery.refreshed(hub, agent)
    if strict or find_node(hub, session_id.rpartition("@")[2]):
        return None
    for provider in discovery.local_providers(hub):
        if prefix_of(hub.plugins.provider(provider)) == prefix.lower():
            for spelling in dict.fromkeys([session_id, session_id.lower()]):
                if agent := discovery.look_up(hub, provider, spelling):
                    return agent
    return None


def _by_registered_name(hub: Hub, name: str) -> Agent | None:
    if name_key(name) in (OPERATOR, f"{MAILBOX}:{OPERATOR}"):
        return registry.own_mailbox(hub, OPERATOR)
    return agents.named(hub.store, name)


def _by_title(hub: Hub, title: str, strict: bool) -> discovery.Found:
    known = agents.titled(hub.store, title, LOCAL)
    if strict:
        return discovery.Found(known)
    # People rename and close chats, so the registry only says whom to ask first.
    likely = {agent.provider for agent in known if agent.status in OPEN} & hub.plugins.providers.keys()
    found = discovery.discover(hub, likely if known else None, name=title, open_only=True)
    if not found.agents and not (known and found.errors):
        found = discovery.discover(hub, name=title)
    found.agents.extend(agent for agent in known if agent.provider in found.errors)
    return found


def _split_at_node(hub: Hub, name: str) -> tuple[str, Node] | None:
    title, _, node_name = name.rpartition("@")
    node = find_node(hub, node_name) if title.strip() else None
    return (title.strip(), node) if node else None


def _on_node(hub: Hub, name: str, node: Node, strict: bool) -> list[Agent]:
    handled = agents.named(hub.store, name)
    if handled and handled.node_id == node.node_id:
        return [handled]
    # The node checks a known title again when the message reaches it, which saves a connection here.
    known = [agent for agent in agents.titled(hub.store, name, node.node_id) if agent.sendable]
    return known if len(known) == 1 or strict else discovery.discover_on_node(hub, node, name)


def _first_tier(candidates: Sequence[Agent]) -> Sequence[Agent]:
    usable = [agent for agent in candidates if agent.sendable and agent.enabled] or candidates
    return [agent for agent in usable if agent.status in OPEN] or usable


def _only(name: str, candidates: Sequence[Agent]) -> Agent | None:
    tier = _first_tier(candidates)
    if len(tier) > 1:
        listed = ", ".join(f"{agent.handle} ({agent.cwd or agent.address})" for agent in tier[:10])
        raise AxiOwlError(f"{len(tier)} chats are called {name!r}; use one of: {listed}", "ambiguous_name")
    return tier[0] if tier else None


def _refuse_unknown(hub: Hub, name: str, found: discovery.Found, strict: bool) -> Agent:
    import difflib

    if on_node := _split_at_node(hub, name):
        title, node_id = on_node[0], on_node[1].node_id
        advice = f"see `axiowl discover remote --node {node_id}`"
        raise AxiOwlError(f"no agent on {node_id} is called {title!r}; {advice}", "unknown_name")
    known = agents.registered(hub.store) + agents.recent(hub.store, 500)
    known += [] if strict else discovery.discover(hub, open_only=True).agents
    names = {name_key(agent.name): agent.name for agent in known} | {OPERATOR: OPERATOR}
    nearest = [repr(names[key]) for key in difflib.get_close_matches(name_key(name), names, 3, 0.5)]
    advice = f"did you mean {' or '.join(nearest)}?" if nearest else "see `axiowl list agents`"
    unasked = "".join(
        f" ({provider} could not be asked: {error})" for provider, error in found.errors.items()
    )
    raise AxiOwlError(f"no agent is called {name!r}{unasked}; {advice}", "unknown_name")
