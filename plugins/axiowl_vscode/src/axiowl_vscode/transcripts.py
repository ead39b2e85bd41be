"""Native chats as VS Code saves them: a JSON document, or a log of changes to one."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import frozen

from axiowl.hosts import replace_file
from axiowl.plugin import Hub, Turn

from .editors import is_plain_id

Json = Any
DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)

_TURNS: tuple[Turn, ...] = ("running", "completed", "interrupted", "failed", "waiting_for_approval")
_RESET, _SET, _APPEND, _DELETE = range(4)
_TITLE_LENGTH = 200
_LANDMARK_BYTES = 256
# Most of a log, by far, and nothing that a summary needs.
_ABOUT_A_RESPONSE = re.compile(rb'\{"kind":[12],"k":\["requests",\d+,"(response|result)"')

# What a summary needs of a chat. None keeps a value whole; a list holds the shape of each item.
_OUTLINE: Json = {
    "customTitle": None,
    "requests": [{"message": {"text": None}, "modelState": {"value": None}}],
    "pendingRequests": [{}],
    "inputState": {"permissionLevel": None},
}


@frozen
class Summary:
    file: Path
    saved_at: float
    title: str
    """Empty for a chat that was opened and never used."""
    turn: Turn | None
    has_queue: bool
    permission_level: str


def chat_folders(data: Path) -> list[Path]:
    return [*data.glob("User/workspaceStorage/*/chatSessions"), folder_of_empty_windows(data)]


def folder_of_empty_windows(data: Path) -> Path:
    return data / "User" / "globalStorage" / "emptyWindowChatSessions"


def find(folders: Iterable[Path], session_id: str) -> Path | None:
    if not is_plain_id(session_id):
        return None
    files = (folder / f"{session_id}{suffix}" for folder in folders for suffix in (".jsonl", ".json"))
    return next(filter(Path.is_file, files), None)


def read(file: Path) -> Json:
    """The whole chat. Raises one of `DAMAGE` if it cannot be read."""
    data = file.read_bytes()
    return json.loads(data) if file.suffix == ".json" else replay(None, data)


def turn_of(request: Json) -> Turn:
    # Older chats do not record a state, and none of their turns is still running.
    turn: Turn = _TURNS[request.get("modelState", {}).get("value", 1)]
    return turn


def final_text(request: Json) -> str:
    """What the model said after its last use of a tool."""
    said = ""
    for part in request.get("response", []):
        if "kind" not in part:
            said += part.get("value", "")
        elif part["kind"] == "inlineReference":
            target = part["inlineReference"]
            said += part.get("name") or target.get("name") or target.get("uri", target)["path"]
        elif part["kind"] == "toolInvocationSerialized":
            said = ""
    return said


def replay(state: Json, log: bytes, shape: Json = None) -> Json:
    """Apply the lines of `log` to `state`, keeping what `shape` names. A line with no end is still to come."""
    for line in filter(bytes.strip, log.split(b"\n")[:-1]):
        if shape and _ABOUT_A_RESPONSE.match(line):
            continue
        change = json.loads(line)
        if change["kind"] == _RESET:
            state = _prune(change["v"], shape)
        else:
            _apply(state, change, shape)
    return state


def _apply(state: Json, change: Json, shape: Json) -> None:
    for key in change["k"]:
        if isinstance(shape, dict) and key not in shape:
            return
        shape = shape and shape[0 if isinstance(shape, list) else key]
    *parents, key = change["k"]
    for parent in parents:
        state = state.setdefault(parent, {}) if isinstance(state, dict) else state[parent]
    if change["kind"] == _APPEND:
        items = state.get(key) if isinstance(state, dict) else state[key]
        state[key] = (items or [])[: change.get("i")] + _prune(change.get("v", []), shape)
    elif change["kind"] == _SET and "v" in change:
        state[key] = _prune(change["v"], shape)
    elif change["kind"] in (_SET, _DELETE):
        state.pop(key, None)
    else:
        raise ValueError(f"unknown kind of change: {change['kind']}")


def _prune(value: Json, shape: Json) -> Json:
    if isinstance(shape, list) and isinstance(value, list):
        return [_prune(item, shape[0]) for item in value]
    if isinstance(shape, dict) and isinstance(value, dict):
        return {key: _prune(value[key], shape[key]) for key in shape if key in value}
    return value


def outlines_folder(hub: Hub) -> Path:
    return hub.folder("vscode") / "outlines"


def summaries(hub: Hub, folder: Path, only: str = "") -> Iterator[Summary]:
    """The folder's chats, or the one with the id `only`. A file that cannot be read is left out.

    Outlines are kept between calls, so only what VS Code has appended since is read.
    """
    files = _chat_files(folder) if not only else [file for file in [find([folder], only)] if file]
    if not files:
        return
    cache = outlines_folder(hub) / hashlib.sha256(ascii([folder, _OUTLINE]).encode()).hexdigest()[:16]
    known: dict[str, Json] = {}
    with suppress(*DAMAGE):
        known = dict(json.loads(cache.read_bytes()))
    current = dict(known) if only else {}
    found = []
    for file in files:
        for earlier in [known[file.name], None] if file.name in known else [None]:
            with suppress(*DAMAGE):
                entry = _refresh(file, earlier)
                found.append(_summarise(file, entry))
                current[file.name] = entry
                break
    if current != known:
        _save(cache, current)
    yield from found


def _chat_files(folder: Path) -> list[Path]:
    try:
        names = set(os.listdir(folder))
    except OSError:
        return []
    # A chat that has moved to the newer form leaves its old file behind.
    current = (name for name in names if name.endswith((".jsonl", ".json")) and f"{name}l" not in names)
    return [folder / name for name in current if is_plain_id(name.rpartition(".")[0])]


def _refresh(file: Path, entry: Json) -> Json:
    status = file.stat()
    stamp = [status.st_mtime_ns, status.st_size]
    if entry and entry["stamp"] == stamp:
        return entry
    if file.suffix == ".json":
        return {"stamp": stamp, "outline": _slim(_prune(read(file), _OUTLINE))}
    with file.open("rb") as log:

        def landmark(offset: int) -> str:
            """Changes when VS Code compacts the log, which it does by writing it afresh."""
            log.seek(max(offset - _LANDMARK_BYTES, 0))
            return hashlib.sha256(log.read(min(offset, _LANDMARK_BYTES))).hexdigest()

        resume = entry and landmark(entry["offset"]) == entry["landmark"]
        offset, outline = (entry["offset"], json.loads(json.dumps(entry["outline"]))) if resume else (0, None)
        log.seek(offset)
        news = log.read()
        offset += news.rfind(b"\n") + 1
        outline = _slim(replay(outline, news, _OUTLINE))
        return {"stamp": stamp, "offset": offset, "landmark": landmark(offset), "outline": outline}


def _slim(outline: Json) -> Json:
    """Of the messages, keep only the line that serves as a title."""
    for number, request in enumerate(outline["requests"]):
        text = request.pop("message", {}).get("text", "")
        if number == 0:
            request["message"] = {"text": text.partition("\n")[0][:_TITLE_LENGTH]}
    return outline


def _summarise(file: Path, entry: Json) -> Summary:
    outline = entry["outline"]
    requests, draft = outline["requests"], outline.get("inputState") or {}
    return Summary(
        file=file,
        saved_at=entry["stamp"][0] / 1e9,
        title=(outline.get("customTitle") or (requests[0]["message"]["text"] if requests else "")).strip(),
        turn=turn_of(requests[-1]) if requests else None,
        has_queue=bool(outline.get("pendingRequests")),
        permission_level=draft.get("permissionLevel") or "default",
    )


def _save(cache: Path, entries: Json) -> None:
    with suppress(OSError):  # Windows does not replace a file that is being read. The next call tries again.
        cache.parent.mkdir(mode=0o700, exist_ok=True)
        replace_file(cache, json.dumps(entries).encode())
