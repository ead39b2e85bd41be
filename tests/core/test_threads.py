"""Calls into plugins share threads, and one that hangs holds up no other."""

import threading

import pytest

from axiowl import api
from axiowl._core import edges


def test_a_thread_is_used_again_but_not_while_its_call_hangs(world):
    assert edges.in_time(world.hub, "toy", threading.get_ident) == (
        first := edges.in_time(world.hub, "toy", threading.get_ident)
    )
    world.scratch.configure("provider_timeout_seconds = 0.05")
    release = threading.Event()
    with pytest.raises(api.AxiOwlError, match="did not answer"):
        edges.in_time(world.hub, "toy", release.wait)
    world.scratch.configure("")
    assert edges.in_time(world.hub, "toy", threading.get_ident) != first
    release.set()
