"""Codex's own index of saved chats, opened read-only.

`thread/list` would need a server, takes a hundred times as long, matches names by exact case only, and
does not give a chat's sandbox.
"""

import json
import os
import sqlite3
import threading
from collections.abc import Collection
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from attrs import frozen

from axiowl.plugin import AxiOwlError, Sandbox, name_key
from axiowl.reading import names_in

from .home import Home

# A chat from before paginated histories keeps its name in `title`, which is otherwise its first message.
_NAME = "coalesce(name, iif(history_mode = 'legacy' AND title != first_user_message, title, ''))"
_SELECT = f"""
    SELECT id, {_NAME}, cwd, updated_at, archived, preview != '', source, sandbox_policy, approval_mode
    FROM threads WHERE
"""
_NOT_CHATS = ('{"subagent"', '{"internal"')
_one_at_a_time = threading.Lock()


@frozen
class SavedThread:
    id: str
    name: str
    cwd: str
    updated_at: float
    archived: bool
    has_history: bool
    source: str
    _permissions: str
    approval_mode: str

    @property
    def is_chat(self) -> bool:
        """False for sub-agents and Codex's internal threads."""
        return not self.source.startswith(_NOT_CHATS)

    @property
    def sandbox(self) -> Sandbox:
        # Until the first turn, the row holds a placeholder.
        return sandbox_of(self._permissions) if self.has_history else "unknown"


@cache
def sandbox_of(permissions: str) -> Sandbox:
    """Read a permission profile or an older sandbox policy, as JSON, or a sandbox mode's bare name."""
    try:
        profile = json.loads(permissions)
    except ValueError:
        profile = permissions
    if not isinstance(profile, dict):
        profile = {"type": profile}
    kind = str(profile.get("type")).replace("-", "").lower()
    if kind == "managed":
        return "confined" if _limits_writing(profile.get("file_system") or {}) else "unconfined"
    if kind in ("readonly", "workspacewrite"):
        return "confined"
    # An external sandbox surrounds all of Codex, so inside it this chat can do whatever the user can.
    return (
        "unconfined" if kind in ("disabled", "dangerfullaccess", "external", "externalsandbox") else "unknown"
    )


def _limits_writing(file_system: dict[str, object]) -> bool:
    everywhere = {"path": {"type": "special", "value": {"kind": "root"}}, "access": "write"}
    entries = file_system.get("entries")
    return file_system.get("type") == "restricted" and isinstance(entries, list) and everywhere not in entries


def with_id(home: Home, thread_id: str) -> SavedThread | None:
    return next(iter(_select(home, "id = ?", thread_id)), None)


def with_ids(home: Home, thread_ids: Collection[str]) -> list[SavedThread]:
    return _select(home, "id IN (SELECT value FROM json_each(?))", json.dumps(list(thread_ids)))


def with_name(home: Home, name: str) -> list[SavedThread]:
    return _select(home, f"NOT archived AND name_key({_NAME}) = ?", name_key(name))


def unarchived(home: Home) -> list[SavedThread]:
    return _select(home, "NOT archived")


def latest(home: Home, count: int) -> list[SavedThread]:
    """The chats that were used last. Codex has an index for just this condition and order."""
    chats = "archived = 0 AND preview <> '' AND instr(source, ?) = 0 AND instr(source, ?) = 0"
    return _select(home, f"{chats} ORDER BY updated_at_ms DESC LIMIT ?", *_NOT_CHATS, count)


def _select(home: Home, condition: str, *values: object) -> list[SavedThread]:
    folder = _configured_folder(home.path) or home.hub.variable("CODEX_SQLITE_HOME") or home.path
    # The number in the file's name is its schema's generation, and old ones are left behind.
    names = [name for name in names_in(folder, ".sqlite") if name.startswith("state_")]
    if not names:
        return []
    path = os.path.join(folder, max(names, key=lambda name: (len(name), name)))
    try:
        with _one_at_a_time:
            rows = _opened(path, os.stat(path).st_ino).execute(_SELECT + condition, values).fetchall()
    except (OSError, sqlite3.Error) as error:
        _opened.cache_clear()
        raise AxiOwlError(
            f"cannot read Codex's list of chats in {path} ({error}); update Codex and start it once",
            "codex_index_unreadable",
        ) from None
    return [SavedThread(*row) for row in rows]


@lru_cache(maxsize=2)
def _opened(path: str, _inode: int) -> sqlite3.Connection:
    """Opening costs ten times a query. Between queries, a connection holds up no writer."""
    address = f"{Path(path).absolute().as_uri()}?mode=ro"
    index = sqlite3.connect(address, uri=True, timeout=10, check_same_thread=False)
    index.create_function("name_key", 1, name_key)
    return index


@cache
def _configured_folder(home: Path) -> Path | None:
    with suppress(OSError, ValueError, KeyError):
        config = (home / "config.toml").read_text(encoding="utf-8-sig")
        if "sqlite_home" in config:
            import tomllib

            return home / Path(tomllib.loads(config)["sqlite_home"]).expanduser()
    return None
