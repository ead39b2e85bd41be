"""Reading what agent programs write, which may be large, half written, or of a shape that is new."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

__all__ = [
    "file_size",
    "is_uuid",
    "json_object",
    "lines_backwards",
    "names_in",
    "read_object",
    "time_of",
    "version_in",
]


def json_object(data: bytes) -> dict[str, Any]:
    """Empty for anything else, such as a line that is still being written."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def read_object(path: Path | str) -> dict[str, Any]:
    """The JSON object in a file. Empty if it is missing, or caught half written."""
    try:
        with open(path, "rb", buffering=0) as file:
            return json_object(file.read())
    except OSError:
        return {}


def names_in(folder: Path | str, suffix: str) -> list[str]:
    """The names that end in `suffix`, or none if the folder is not there. Far quicker than `Path.glob`."""
    try:
        return [name for name in os.listdir(folder) if name.endswith(suffix)]
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def file_size(path: Path | None) -> int:
    """Zero for a file that is not there yet."""
    with suppress(OSError):
        return path.stat().st_size if path else 0
    return 0


def lines_backwards(
    path: Path, needle: bytes = b"", *, block: int = 1 << 16, one_block: bool = False
) -> Iterator[bytes]:
    """The lines that hold `needle`, last first, reading only as far back as they are taken."""
    with path.open("rb") as file:
        position, unfinished = file.seek(0, os.SEEK_END), b""
        while position:
            size = min(position, max(block, len(unfinished)))
            position = file.seek(position - size)
            data = file.read(size) + unfinished
            if not position:
                unfinished = data
                break
            unfinished, has_lines, lines = data.partition(b"\n")
            if has_lines:
                yield from _matching_lines(lines, needle)
            if one_block:
                return
        yield from _matching_lines(unfinished, needle)


def _matching_lines(lines: bytes, needle: bytes) -> Iterator[bytes]:
    end = len(lines)
    while end >= 0 and (found := lines.rfind(needle, 0, end)) >= 0:
        end, stop = lines.rfind(b"\n", 0, found), lines.find(b"\n", found)
        yield lines[end + 1 : stop if stop >= 0 else None]


def is_uuid(text: str) -> bool:
    """In lower case, with its hyphens. Such an id is safe in a path."""
    return re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text) is not None


def time_of(iso_time: object) -> float | None:
    """Seconds since 1970, or `None` for what is not an ISO 8601 time."""
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(str(iso_time)).timestamp()
    return None


def version_in(text: str) -> tuple[int, ...]:
    """The first dotted number, to compare. Empty, and so older than any, if there is none."""
    found = re.search(r"\d+(\.\d+)+", text)
    return tuple(map(int, found[0].split("."))) if found else ()
