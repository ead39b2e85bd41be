"""The one object that every operation and hook is given: a state root, with its store and plugins."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from .convert import structure
from .errors import AxiOwlError
from .manager import Plugins, load_plugins
from .settings import Settings, load_settings
from .store import notes
from .store.database import Database
from .system import default_state_root, private_folder

T = TypeVar("T")
_DEFAULTS = Settings()


class Hub:
    """Safe to share between threads. Nothing is opened until it is used."""

    def __init__(self, root: Path | None = None, *, in_courier: bool = False) -> None:
        self.root = (root or default_state_root()).absolute()
        self.in_courier = in_courier
        self.store = Database(self.root)
        self._settings_path = self.root / "config.toml"
        self._settings: tuple[object, Settings] = (None, _DEFAULTS)

    @cached_property
    def plugins(self) -> Plugins:
        try:
            disabled = self.settings.disabled_plugins
        except AxiOwlError:
            # Commands and tools must exist in order to report the fault in the settings.
            disabled = ()
        return load_plugins(disabled)

    @property
    def settings(self) -> Settings:
        """Read again when the file changes, since a chat keeps its MCP server for days."""
        try:
            status = self._settings_path.stat()
        except OSError:
            return _DEFAULTS
        stamp = (status.st_mtime_ns, status.st_size)
        if self._settings[0] != stamp:
            self._settings = (stamp, load_settings(self._settings_path))
        return self._settings[1]

    def plugin_settings(self, name: str, record: type[T]) -> T:
        """The table `[plugins.<name>]` of config.toml, as an attrs record whose fields all have defaults."""
        table = self.settings.plugins.get(name)
        return record() if table is None else structure(table, record, f"[plugins.{name}] in config.toml")

    def folder(self, name: str) -> Path:
        """A private folder under the state root, for a plugin's own files."""
        return private_folder(private_folder(self.root) / name)

    def remember(self, key: str, value: str | None) -> None:
        """Keep a small value, never a secret, under a key that starts with the plugin's name. None forgets."""
        notes.write(self.store, key, value)

    def recall(self, key: str) -> str | None:
        return notes.read(self.store, key)

    def variable(self, name: str) -> str | None:
        """An environment variable: this process's, or else the value that `axiowl setup` saw.

        Hosts, SSH and the courier strip the environment. List the name in `Provider.variables`.
        """
        return os.environ.get(name) or self.recall(f"variable.{name}")
