"""A chat's history: `projects/<folder>/<session id>.jsonl`, which can be large and is read only in part."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from axiowl.reading import is_uuid, json_object, lines_backwards, time_of

from .home import Home, table

Entry = dict[str, Any]

TAIL = 128 * 1024
"""Claude Code repeats a chat's title as the file grows, to keep it this near the end."""


def find(home: Home, session_id: str, cwd: str = "") -> Path | None:
    usual = _usual_path(home.place("projects"), session_id, cwd)
    if usual is None or usual.is_file():
        return usual
    return next(home.folder.glob(f"projects/*/{usual.name}"), None)


@lru_cache
def _usual_path(projects: str, session_id: str, cwd: str) -> Path | None:
    if not is_uuid(session_id.lower()):
        return None
    return Path(projects, re.sub("[^A-Za-z0-9]", "-", cwd)[:200], f"{session_id}.jsonl")


def saved(home: Home) -> Iterator[Path]:
    return (path for path in home.folder.glob("projects/*/*.jsonl") if is_uuid(path.stem.lower()))


def changed_at(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


def forwards(path: Path, needles: tuple[bytes, ...], offset: int = 0) -> Iterator[Entry]:
    """The entries from `offset` on whose lines hold one of `needles`."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(offset)
        for line in file:
            if any(needle in line for needle in needles):
                yield json_object(line)


def backwards(path: Path, needle: bytes, *, tail_only: bool = False) -> Iterator[Entry]:
    """The entries whose lines hold `needle`, newest first."""
    with suppress(FileNotFoundError):
        yield from map(json_object, lines_backwards(path, needle, block=TAIL, one_block=tail_only))


def title(path: Path) -> str:
    """The name that the user gave, or else the one that Claude Code made up."""
    for key in ("customTitle", "aiTitle"):
        for entry in backwards(path, f'"{key}"'.encode(), tail_only=True):
            if key in entry:
                return str(entry[key])
    return ""


def folder(path: Path) -> str:
    """Where the chat began. Later entries follow the model's `cd`."""
    return next((str(entry["cwd"]) for entry in forwards(path, (b'"cwd"',)) if "cwd" in entry), "")


def modes(path: Path) -> Iterator[Entry]:
    """The entries that record the permission mode, newest first."""
    return (entry for entry in backwards(path, b'"permissionMode"') if "permissionMode" in entry)


def written_at(entry: Entry) -> float:
    return time_of(entry.get("timestamp")) or 0


def origin(entry: Entry) -> dict[str, Any]:
    """Who wrote a prompt. One that joined a running turn is kept as an attachment."""
    return table(entry, "origin") or table(table(entry, "attachment"), "origin")


def text(entry: Entry) -> str:
    content = table(entry, "message").get("content") or table(entry, "attachment").get("prompt") or ""
    if not isinstance(content, list):
        return str(content)
    return "\n".join(str(block["text"]) for block in content if isinstance(block, dict) and "text" in block)
