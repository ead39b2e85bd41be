"""The bell on Windows, which has no FIFOs: each listener has a named event, and an empty file that names it."""

# ruff: noqa: E402
import sys

assert sys.platform == "win32"

import _winapi
from contextlib import suppress
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPVOID
from pathlib import Path

from .calls import declare, owned
from .privacy import private_attributes

_MAY_SET = 0x2

_CreateEvent = declare("kernel32.CreateEventW", HANDLE, LPVOID, BOOL, BOOL, LPCWSTR)
_OpenEvent = declare("kernel32.OpenEventW", HANDLE, DWORD, BOOL, LPCWSTR)
_SetEvent = declare("kernel32.SetEvent", BOOL, HANDLE)


class Listener:
    def __init__(self, path: Path) -> None:
        self._event = _CreateEvent(private_attributes(), False, False, _event_name(path))
        path.touch()

    def wait(self, timeout: float) -> None:
        # Unlike WaitForSingleObject, Python lets Ctrl-C end this one.
        _winapi.WaitForMultipleObjects([self._event], False, round(timeout * 1000))

    def close(self) -> None:
        _winapi.CloseHandle(self._event)


def ring_one(name: str) -> None:
    path = Path(name)
    with suppress(OSError):
        try:
            with owned(_OpenEvent(_MAY_SET, False, _event_name(path))) as event:
                _SetEvent(event)
        except FileNotFoundError:
            path.unlink()  # Its listener died.


def _event_name(path: Path) -> str:
    # Global, so that a command run over SSH wakes a courier that was started from the desktop.
    return rf"Global\axiowl-bell-{path.name}"
