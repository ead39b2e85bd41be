"""Calls into plugins share threads, and one that hangs holds up no other."""

import subprocess
import sys
import threading

import pytest

from axiowl import api
from axiowl._core import edges, threads

FORKS = """
import os
from axiowl import api
from axiowl._core import edges

hub = api.Hub()
edges.in_time(hub, "toy", os.getpid)
if os.fork():
    os.wait()
else:
    print(edges.in_time(hub, "toy", os.getpid) == os.getpid())
"""


def test_a_thread_is_used_again_but_not_while_its_call_hangs(world):
    def in_a_thread(work=threading.get_ident):
        return edges.in_time(world.hub, "toy", work)

    first, release = in_a_thread(), threading.Event()
    assert in_a_thread() == first
    world.scratch.configure("provider_timeout_seconds = 0.05")
    with pytest.raises(api.AxiOwlError, match="did not answer"):
        in_a_thread(release.wait)
    world.scratch.configure("")
    assert in_a_thread() != first
    release.set()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_work_that_raises_is_still_reported_as_ended():
    ended, dying = threading.Event(), []

    def work():
        dying.append(threading.current_thread())
        raise OSError("the log's disk is full")

    threads.start(work, then=ended.set)
    assert ended.wait(60)
    dying[0].join()


if sys.platform != "win32":

    def test_a_forked_process_starts_threads_of_its_own(scratch):
        run = subprocess.run([sys.executable, "-c", FORKS], env=scratch.env, capture_output=True)
        assert run.stdout == b"True\n", run.stderr
