"""Threads that are used again, since starting one takes several times as long as waking one.

`concurrent.futures` would not do: it keeps a process from exiting until a call that hangs has ended.
"""

import os
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue

_MOST_IDLE = 8

_Inbox = SimpleQueue[tuple[Callable[[], object], Callable[[], object]]]
_idle: list[_Inbox] = []

if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle.clear)  # A forked process has none of these threads.


def start(work: Callable[[], object], then: Callable[[], object]) -> None:
    """Run `work` in a thread of its own. `then` is called once that thread is free, or is about to die."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], daemon=True).start()
    inbox.put((work, then))


def _serve(inbox: _Inbox) -> None:
    stays = True
    while stays:
        work, then = inbox.get()
        try:
            work()
            if stays := len(_idle) < _MOST_IDLE:
                _idle.append(inbox)
        finally:
            then()
        del work, then  # They can hold a large body.
