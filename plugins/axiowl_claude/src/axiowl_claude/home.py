"""Claude Code's folder, and the settings that AxiOwl reads there."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from attrs import frozen

from axiowl.plugin import AxiOwlError, Chat, Hub, find_executable
from axiowl.reading import read_object

VARIABLE = "CLAUDE_CONFIG_DIR"


@frozen
class Home:
    chosen: str = ""
    """The value of `CLAUDE_CONFIG_DIR`. Naming the default folder differs from naming none."""

    @classmethod
    def of(cls, hub: Hub, chat: Chat | None = None) -> Home:
        if chat and "config_dir" in chat.details:
            return cls(chat.details["config_dir"])
        return cls(hub.variable(VARIABLE) or "")

    @property
    def folder(self) -> Path:
        return Path(self.place())

    def place(self, *parts: str) -> str:
        """A path in the folder. Each send takes several, and `Path` is ten times as slow."""
        return os.path.join(self.chosen or os.path.expanduser(f"~{os.sep}.claude"), *parts)

    @property
    def state_file(self) -> Path:
        """Holds the user's MCP servers and trusted folders."""
        return (self.folder if self.chosen else Path.home()) / ".claude.json"

    @property
    def settings_file(self) -> Path:
        return self.folder / "settings.json"

    def environment(self, base: dict[str, str]) -> dict[str, str]:
        others = {name: value for name, value in base.items() if name != VARIABLE}
        return others | ({VARIABLE: self.chosen} if self.chosen else {})

    def default_mode(self, cwd: str) -> str:
        """The permission mode that the user's and the project's settings give a chat in `cwd`, or nothing."""
        project = Path(cwd, ".claude")
        strongest_first = (project / "settings.local.json", project / "settings.json", self.settings_file)
        modes = (table(read_object(path), "permissions").get("defaultMode") for path in strongest_first)
        return str(next(filter(None, modes), ""))

    def trusts(self, cwd: str) -> bool:
        projects = table(read_object(self.state_file), "projects")
        folder = Path(cwd).resolve()
        return any(
            table(projects, each.as_posix()).get("hasTrustDialogAccepted") is True
            for each in (folder, *folder.parents)
        )


def find_program(hub: Hub, path: str | None = None) -> str:
    """`claude`, on the PATH that set-up saw if it is not on this one."""
    for candidate in (path, hub.recall("variable.PATH"), str(Path.home() / ".local" / "bin")):
        if program := find_executable("claude", candidate):
            return program
    raise AxiOwlError(
        "`claude` is not on the PATH; install Claude Code, then run `axiowl setup claude`", "program_missing"
    )


def table(holder: dict[str, Any], key: str) -> dict[str, Any]:
    value = holder.get(key)
    return value if isinstance(value, dict) else {}
