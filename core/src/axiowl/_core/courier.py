"""The process that carries on when a caller has gone. It starts by itself, and exits when there is no work."""

import os
import sys
import time
from contextlib import closing
from functools import partial

from . import courier_control as control
from . import delivery, needs, rounds, threads
from .bell import Bell
from .hub import Hub
from .locks import try_lock
from .manager import describe
from .states import LONGEST_PAUSE, is_unsettled
from .store import messages

LINGER = 30.0
"""Agents write in bursts, and a courier that is already there saves each message a process start."""
_MOST_WORKERS = 32
_WORKERS_HEAD_START = 0.004
"""Python runs one thread at a time, and a message matters more than the chores that come next."""
_TIME_TO_INSTALL = 10


def run_courier(hub: Hub) -> None:
    hub.folder("locks")
    installed_at = _installed_at()
    while lock := try_lock(control.lock_path(hub), timeout=1):
        with lock, closing(Bell(hub.root)) as bell:
            control.note_started(hub)
            _serve(hub, bell, installed_at)
            delivery.sweep_reservations(hub)
        # Someone may have stored work, seen the lock still held, and counted on us.
        if _must_stop(hub) or not control.has_work(hub):
            return
        if _was_upgraded(installed_at):
            control.start_courier(Hub(hub.root))
            return
    control.note_started(hub)


def _serve(hub: Hub, bell: Bell, installed_at: int | None) -> None:
    workers: set[str] = set()
    last_work = time.monotonic()
    while not _must_stop(hub):
        try:
            if _was_upgraded(installed_at) and not any(map(is_unsettled, messages.unfinished(hub.store))):
                break
            pauses = _start_workers(hub, workers, bell) + _tend(hub)
            needs.run_notify_command(hub)
        except Exception as error:
            _complain(error)
            if getattr(error, "code", "") == "store_too_new":
                raise
            pauses = [5]
        if pauses or workers:
            last_work = time.monotonic()
        elif time.monotonic() - last_work >= LINGER:
            return
        bell.wait(min(pauses, default=LINGER))
    while workers:
        bell.wait(0.1)


def _start_workers(hub: Hub, workers: set[str], bell: Bell) -> list[float]:
    """Give each chat with work due its own thread, so that a slow one holds up no other."""

    def work(target: str) -> None:
        try:
            rounds.work_on(hub, target)
        except Exception as error:
            _complain(error)
            time.sleep(5)

    def finish(target: str) -> None:
        workers.remove(target)
        bell.interrupt()

    pauses, started = [], False
    for target, due_at in sorted(messages.due_times(hub.store).items(), key=lambda pair: pair[1]):
        now = time.time()
        if target in workers or len(workers) >= _MOST_WORKERS:
            continue
        if rounds.is_due(due_at, now):
            workers.add(target)
            threads.start(partial(work, target), then=partial(finish, target))
            started = True
        else:
            pauses.append(due_at - now)
    if started:
        time.sleep(_WORKERS_HEAD_START)
    return pauses


def _tend(hub: Hub) -> list[float]:
    pauses = [min(pause, LONGEST_PAUSE) for pause in hub.plugins.each("tend", hub=hub) if pause is not None]
    hub.remember(control.TENDING, "yes" if pauses else None)
    return pauses


def _installed_at() -> int | None:
    try:
        return os.stat(__file__).st_ctime_ns
    except OSError:
        return None


def _was_upgraded(installed_at: int | None) -> bool:
    """Whether other code has taken the place of this, long enough ago for its installer to have finished."""
    current = _installed_at()
    return current is not None and current != installed_at and time.time() - current / 1e9 > _TIME_TO_INSTALL


def _must_stop(hub: Hub) -> bool:
    return control.stop_path(hub).exists() or not hub.store.path.exists()


def _complain(error: Exception) -> None:
    print(time.strftime("%Y-%m-%d %H:%M:%S"), describe(error), file=sys.stderr, flush=True)
