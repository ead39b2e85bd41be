"""A lock says whether someone holds it, and nothing else."""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from axiowl._core import delivery
from axiowl._core.locks import Lock
from axiowl.carrier import Reservation
from axiowl.plugin import is_locked, try_lock


def test_a_lock_has_one_holder_at_a_time(tmp_path):
    path = tmp_path / "lock"
    with try_lock(path):
        assert (is_locked(path), try_lock(path)) == (True, None)
    assert not is_locked(path)


def test_those_who_look_at_a_free_lock_at_once_all_see_it_free(tmp_path):
    path = tmp_path / "lock"
    try_lock(path).release()
    with ThreadPoolExecutor(8) as pool:
        assert not any(pool.map(is_locked, [path] * 2000))


def test_a_reservation_made_as_the_last_one_ends_holds_and_only_unused_old_files_are_swept(world):
    hub, ids = world.hub, [world.send("operator", body).message_id for body in ("one", "two")]
    kept, unused = (delivery.reservation_path(hub, each) for each in ids)
    first, second, release = Reservation(hub, ids), [], Lock.release

    def release_and_reserve_again(lock):
        release(lock)
        if not second:
            second.append(Reservation(hub, ids[:1]))

    with mock.patch.object(Lock, "release", release_and_reserve_again):
        first.release()
    assert is_locked(kept)

    delivery.sweep_reservations(hub)
    assert unused.exists()
    with mock.patch("time.time", return_value=time.time() + 2 * 86400):
        delivery.sweep_reservations(hub)
    assert (is_locked(kept), unused.exists()) == (True, False)
    second[0].release()
