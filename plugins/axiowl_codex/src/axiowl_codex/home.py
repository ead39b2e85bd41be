"""A Codex home folder: where the chats, the configuration and the daemon's socket are."""

import os
import sys
from functools import cache
from pathlib import Path

from attrs import field, frozen

from axiowl.plugin import Chat, Hub, above_zero

from . import PROVIDER


@frozen
class Settings:
    """`[plugins.codex]` in AxiOwl's config.toml."""

    proxy: bool = sys.platform == "win32"
    """Reach the daemon through `codex app-server proxy`. Python has no Unix sockets on Windows."""
    timeout_seconds: float = field(default=15, validator=above_zero)
    """How long to wait for a call that Codex normally answers in milliseconds."""


@cache
def _parsed(folder: str) -> Path:
    return Path(folder)


@frozen
class Home:
    hub: Hub
    path: Path

    @classmethod
    def of(cls, hub: Hub, chat: Chat | None = None) -> "Home":
        """The home in which `chat` was found, or else the one that this user's `codex` uses."""
        named = (chat and chat.details.get("home")) or hub.variable("CODEX_HOME")
        return cls(hub, _parsed(named or os.path.expanduser("~/.codex")).absolute())

    @property
    def settings(self) -> Settings:
        return self.hub.plugin_settings(PROVIDER, Settings)

    @property
    def desktop_router(self) -> str:
        return r"\\.\pipe\codex-ipc" if sys.platform == "win32" else str(self.path / "ipc" / "ipc.sock")

    @property
    def daemon_socket(self) -> Path:
        return self.path / "app-server-control" / "app-server-control.sock"
