"""Which chats some Codex process has open. Each has one writer, which holds a lock file while it does."""

from contextlib import suppress

from axiowl.plugin import AxiOwlError
from axiowl.reading import names_in

from .home import Home

_FOLDER = "thread-writer-locks"


def candidates(home: Home) -> set[str]:
    """The threads that may be open. A lock file outlives a crash, so ask `held_since` about each."""
    names = names_in(home.path / _FOLDER, ".lock")
    return {name.removesuffix(".lock") for name in names if not name.startswith(".")}


def held_since(home: Home, thread_id: str) -> float | None:
    """When the process that has this thread open took it, or None if no process has it."""
    path = home.path / _FOLDER / f"{thread_id}.lock"
    if not path.exists():
        return None
    import portalocker

    # Codex's own way to probe. Without the coordination lock, a user who opened the chat at this very
    # moment would be told that it is open elsewhere.
    coordination = portalocker.Lock(path.with_name(".coordination.lock"), timeout=10, check_interval=0.01)
    try:
        with coordination, suppress(FileNotFoundError), path.open("rb") as file:
            try:
                portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
            except portalocker.LockException:
                return path.stat().st_mtime
            portalocker.unlock(file)
    except (OSError, portalocker.LockException) as error:
        raise AxiOwlError(f"cannot tell whether Codex has the chat open: {error}", "codex_failed") from None
    return None
