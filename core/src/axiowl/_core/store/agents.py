"""The registry's rows, and the names that lead to them."""

from ..chats import Agent, name_key
from ..errors import AxiOwlError
from ..mailbox import MAILBOX, OPERATOR
from .columns import from_row, to_columns
from .database import Database

_IS_OPEN = "status IN ('idle', 'busy', 'waiting_for_approval')"


def get(store: Database, address: str) -> Agent | None:
    return next(iter(_select(store, "address = ?", address)), None)


def named(store: Database, name: str) -> Agent | None:
    """The agent with this registered name, alias or handle."""
    key = name_key(name)
    registered = _select(store, "address = (SELECT address FROM names WHERE name_key = ?)", key)
    return next(iter(registered or _select(store, "handle = ?", key)), None)


def titled(store: Database, title: str, node_id: str) -> list[Agent]:
    return _select(store, "title_key = ? AND node_id = ?", name_key(title), node_id)


def open_chats(store: Database) -> list[Agent]:
    return _select(store, _IS_OPEN)


def recent(store: Database, limit: int) -> list[Agent]:
    return _select(store, "sendable AND enabled ORDER BY active_at DESC LIMIT ?", limit)


def registered(store: Database) -> list[Agent]:
    return _select(store, "address IN (SELECT address FROM names)")


def everyone(store: Database) -> list[Agent]:
    return _select(store, "true")


def count(store: Database) -> int:
    return int(store.rows("SELECT count(*) FROM agents")[0][0])


def handle_is_taken(store: Database, handle: str) -> bool:
    return store.row("SELECT 1 FROM agents WHERE handle = ?", handle) is not None


def save(store: Database, agent: Agent) -> None:
    store.insert("agents", to_columns(agent) | {"title_key": name_key(agent.title)}, or_update="address")


def note_sandbox(store: Database, agent: Agent) -> None:
    """Keep when the sandbox was seen, unless another has been seen since."""
    statement = "UPDATE agents SET sandbox_seen_at = ?1 WHERE address = ?2 AND sandbox = ?3"
    store.run(statement, agent.sandbox_seen_at, agent.address, agent.sandbox)


def save_with_names(store: Database, agent: Agent) -> None:
    with store.transaction():
        save(store, agent)
        store.run("DELETE FROM names WHERE address = ?", agent.address)
        names = {name_key(name): name for name in (agent.registered_name, *agent.aliases) if name}
        for key, name in names.items():
            # The operator's mailbox is made when it is first used, so its name is kept for it.
            owner = f"{MAILBOX}:{OPERATOR}" if key == OPERATOR else (named(store, key) or agent).address
            if owner != agent.address:
                raise AxiOwlError(f"the name {name!r} belongs to {owner}; choose another", "name_taken")
            store.insert("names", {"name_key": key, "address": agent.address})


def remove(store: Database, address: str) -> None:
    with store.transaction():
        store.run("DELETE FROM agents WHERE address = ?", address)
        store.run("DELETE FROM permissions WHERE ? IN (sender, target)", address)


def _select(store: Database, condition: str, *values: object) -> list[Agent]:
    return [from_row(row, Agent) for row in store.rows(f"SELECT * FROM agents WHERE {condition}", *values)]
