"""Wakes the processes that wait for the store to change.

Each listener has a FIFO under the state root, and each commit writes a byte to all of them.
"""

import errno
import os
import sys
from contextlib import suppress
from pathlib import Path

from .system import private_folder

_LONGEST_WAIT = 86400.0


def ring(root: Path) -> None:
    with suppress(OSError), os.scandir(os.path.join(root, "bells")) as bells:
        for bell in bells:
            if not bell.name.endswith(".new"):
                ring_one(bell.path)


class Bell:
    """Make one before reading the store, then `wait`: no change in between is missed."""

    def __init__(self, root: Path) -> None:
        self._path = private_folder(private_folder(root) / "bells") / os.urandom(8).hex()
        self._listener = Listener(self._path)

    def wait(self, timeout: float) -> None:
        """Return when the store has changed since the last call, or after `timeout` seconds."""
        self._listener.wait(min(max(timeout, 0), _LONGEST_WAIT))

    def interrupt(self) -> None:
        """End the current or next `wait`, from another thread."""
        ring_one(str(self._path))

    def close(self) -> None:
        with suppress(OSError):  # If it stays, the next to ring removes it.
            self._path.unlink()
        self._listener.close()


if sys.platform == "win32":
    from .windows.bell import Listener, ring_one
else:
    import selectors

    # select() fails on a descriptor over 1023, but on macOS it is the only one that is reliable on a FIFO.
    _Selector = selectors.SelectSelector if sys.platform == "darwin" else selectors.PollSelector

    class Listener:
        def __init__(self, path: Path) -> None:
            # Under its real name, a FIFO that is not open yet would look like a dead listener's.
            new = path.with_suffix(".new")
            os.mkfifo(new, 0o600)
            self._fifo = os.open(new, os.O_RDWR | os.O_NONBLOCK)
            new.rename(path)
            self._selector = _Selector()
            self._selector.register(self._fifo, selectors.EVENT_READ)

        def wait(self, timeout: float) -> None:
            if self._selector.select(timeout):
                os.read(self._fifo, 1 << 16)

        def close(self) -> None:
            self._selector.close()
            os.close(self._fifo)

    def ring_one(path: str) -> None:
        try:
            fifo = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno == errno.ENXIO:
                Path(path).unlink(missing_ok=True)  # Its listener died.
            return
        with suppress(OSError):
            os.write(fifo, b".")
        os.close(fifo)
