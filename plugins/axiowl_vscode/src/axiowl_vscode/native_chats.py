"""Finding native chats in VS Code's files, and the windows that have them."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from axiowl.plugin import (
    AxiOwlError,
    Chat,
    Hub,
    Query,
    Status,
    name_key,
)

from . import NATIVE, reasons, transcripts
from .bridge import Window, open_windows
from .editors import data_folders, path_of
from .transcripts import DAMAGE, Summary

SAVE_SECONDS = 70
"""A desktop window saves its chats once a minute."""
BUSY = ("running", "waiting_for_approval")


def discover(hub: Hub, query: Query) -> Iterator[Chat]:
    windows = open_windows(hub)
    if query.session_id is not None:
        if saved := summary_of(hub, query.session_id, query.known, windows):
            yield _chat(saved, windows, _workspace(hub, saved.file.parent, windows))
        elif query.known and is_too_new(query.known):
            yield query.known
        return
    for folder in _folders(hub, windows, open_only=query.open_only):
        workspace = _workspace(hub, folder, windows)
        for saved in transcripts.summaries(hub, folder):
            if saved.title and (query.name is None or name_key(saved.title) == name_key(query.name)):
                yield _chat(saved, windows, workspace)


def caller(hub: Hub, session_id: str) -> Chat:
    with suppress(AxiOwlError):
        for chat in discover(hub, Query(provider=NATIVE, session_id=session_id)):
            return chat
    # Until it is saved, nothing shows that it may leave its sandbox.
    return evolve(unsaved_chat(session_id), sandbox="confined")


def _folders(hub: Hub, windows: list[Window], *, open_only: bool = False) -> list[Path]:
    folders = [window.chat_folder for window in windows]
    if not open_only:
        folders += [folder for data in data_folders(hub) for folder in transcripts.chat_folders(data)]
    return list(dict.fromkeys(folders))


def summary_of(hub: Hub, session_id: str, known: Chat | None, windows: list[Window]) -> Summary | None:
    likely = _folders(hub, windows, open_only=True)
    if known and "chat_folder" in known.details:
        likely.append(Path(known.details["chat_folder"]))
    file = transcripts.find(likely, session_id) or transcripts.find(_folders(hub, windows), session_id)
    if not file:
        return None
    for saved in transcripts.summaries(hub, file.parent, session_id):
        return saved
    raise AxiOwlError(
        f"cannot read the chat in {file}; open it in VS Code to see if it is damaged", "chat_unreadable"
    )


def owners_of(saved: Summary, windows: list[Window]) -> list[Window]:
    return [window for window in windows if window.chat_folder == saved.file.parent]


def may_be_live(saved: Summary, owners: list[Window]) -> bool:
    """A window that closes in the middle of a turn leaves it saved as running."""
    return any(window.started_at <= saved.saved_at for window in owners)


def _chat(saved: Summary, windows: list[Window], workspace: str) -> Chat:
    owners = owners_of(saved, windows)
    status: Status = reasons.status_at_rest(saved.saved_at) if owners else "closed"
    if saved.turn in BUSY and may_be_live(saved, owners):
        status = "busy" if saved.turn == "running" else "waiting_for_approval"
    sandbox = reasons.sandbox(
        saved.permission_level, approves_everything=any(window.approves_everything for window in owners)
    )
    return Chat(
        provider=NATIVE,
        session_id=saved.file.stem,
        title=saved.title,
        status=status,
        cwd=workspace,
        sandbox=sandbox if owners or sandbox == "unconfined" else "unknown",
        active_at=saved.saved_at,
        open_command=reasons.how_to_open(workspace),
        details={"chat_folder": str(saved.file.parent), "unsaved": ""},
    )


def unsaved_chat(session_id: str) -> Chat:
    now = time.time()
    return Chat(
        provider=NATIVE, session_id=session_id, status="busy", active_at=now, details={"unsaved": "yes"}
    )


def is_too_new(chat: Chat) -> bool:
    return bool(chat.details.get("unsaved")) and time.time() - chat.active_at < 2 * SAVE_SECONDS


def _workspace(hub: Hub, chat_folder: Path, windows: list[Window]) -> str:
    with suppress(*DAMAGE):
        place = json.loads(chat_folder.with_name("workspace.json").read_bytes())
        return path_of(place.get("folder") or place["workspace"])
    # Only the desktop editor writes that file, so for any other the folder is noted while a window shows it.
    key = f"vscode.workspace.{chat_folder.parent.name}"
    known = hub.recall(key) or ""
    for window in windows:
        if window.chat_folder == chat_folder and window.folders and known != str(window.folders[0]):
            hub.remember(key, known := str(window.folders[0]))
    return known
