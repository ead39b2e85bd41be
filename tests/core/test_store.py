"""The store keeps what it was given, or says why it cannot."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from unittest import mock

import pytest

from axiowl import api
from axiowl._core import courier_control, edges, pipeline, records
from axiowl._core.store import messages
from axiowl.testing import eventually

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


@pytest.mark.parametrize("damage", ["overwritten", "cut short"])
def test_a_damaged_store_is_reported_and_left_as_it_is(scratch, damage):
    scratch.axiowl("send", "--to", "operator", "--body", "precious").ok()
    path = scratch.root / "axiowl.sqlite3"
    with closing(sqlite3.connect(path)) as store:
        store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    damaged = b"not a database" * 500 if damage == "overwritten" else path.read_bytes()[:10_000]
    path.write_bytes(damaged)
    for command in (["send", "--to", "operator", "--body", "more"], ["inbox"], ["status"], ["doctor"]):
        run = scratch.axiowl(*command)
        assert (run.exit_code, "restore it from a backup" in run.stdout + run.stderr) == (1, True)
    assert path.read_bytes() == damaged


@posix_only
def test_a_full_disk_refuses_the_message_and_loses_no_other(world):
    import resource

    chat = world.chat()
    world.send("operator", "before")
    run = subprocess.run(
        [*world.scratch.command, "send", "--to", chat.address],
        input=b"x" * 500_000,
        env=world.scratch.env,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)),
    )
    assert (run.returncode, b"space" in run.stderr, len(run.stderr.splitlines())) == (1, True, 1)
    world.send("operator", "after")
    assert ([each.body for each in world.inbox()], chat.texts) == (["before", "after"], [])


def test_a_disk_that_fills_in_mid_send_says_so_and_the_message_is_not_sent_twice(world):
    chat = world.chat()
    full = api.AxiOwlError("the disk is full", "store_unusable")
    with mock.patch.object(records, "record", side_effect=full), pytest.raises(api.AxiOwlError) as failure:
        world.send(chat, key="k")
    assert "may have been sent" in str(failure.value)
    world.until(world.send(chat, key="k"), state="delivered")
    assert chat.bodies == ["hello"]


@contextmanager
def commits_seen(store):
    """Yields a list that gains "synced" or "unsynced" for each of this process's commits."""
    seen, mode = [], store.rows("PRAGMA synchronous")[0][0] == 2

    def trace(statement):
        nonlocal mode
        if statement.startswith("PRAGMA synchronous ="):
            mode = statement.endswith("FULL")
        elif statement == "COMMIT":
            seen.append("synced" if mode else "unsynced")

    store._connection.set_trace_callback(trace)
    with mock.patch("os.fsync", side_effect=lambda _file: seen.append("synced")):
        yield seen


def test_a_message_and_its_attempt_are_on_the_disk_after_one_sync_before_the_provider_is_called(world):
    chat, hand_over, before_the_call = world.chat("New"), edges.hand_over, []
    sender = api.mailbox(world.hub)

    def watched(*arguments):
        before_the_call.extend(seen)
        return hand_over(*arguments)

    with commits_seen(world.hub.store) as seen, mock.patch.object(edges, "hand_over", watched):
        api.send(world.hub, sender, api.Draft(to="New", body="hello"))
    assert (before_the_call, chat.bodies) == (["unsynced", "unsynced", "synced"], ["hello"])


def test_a_message_that_no_courier_has_tried_is_on_the_disk_before_its_receipt(world):
    chat, sender = world.chat().agent, api.mailbox(world.hub)
    with (
        commits_seen(world.hub.store) as seen,
        mock.patch.object(edges, "may_call", return_value=False),
        mock.patch.object(courier_control, "start_courier"),
        mock.patch.object(pipeline, "_PATIENCE", 0),
    ):
        sent = api.send(world.hub, sender, api.Draft(to=chat.address, body="hello"))
    assert (sent.reason_code, seen) == ("with_courier", ["unsynced", "synced"])


def test_a_read_only_store_refuses_a_send_and_can_still_be_read(world):
    world.send("operator", "before")
    # File modes do not bind root, so the connection is what is made read-only.
    world.hub.store.rows("PRAGMA query_only = ON")
    with pytest.raises(api.AxiOwlError, match="make it and its folder writable"):
        world.send("operator")
    assert [each.body for each in world.inbox()] == ["before"]


def test_a_state_root_that_cannot_be_made_is_named(scratch):
    (scratch.work / "file").touch()
    run = scratch.axiowl("send", "--to", "operator", "--body", "hi", env={"AXIOWL_HOME": "file/root"})
    assert (run.exit_code, "set AXIOWL_HOME" in run.stderr) == (1, True)


@posix_only
def test_everything_under_the_state_root_is_private_and_no_log_holds_a_body(world):
    previous = os.umask(0)
    try:
        chat = world.chat(fault="raises_after")
        world.axiowl("send", "--to", chat.address, "--body", "s3cret", "--wait", "delivered").ok()
        world.axiowl("registry", "export").ok()
        eventually(lambda: list(world.hub.root.glob("bells/*")))
    finally:
        os.umask(previous)
    lasting = [path for path in world.hub.root.rglob("*") if path.suffix not in (".new", ".starting")]
    assert [
        path for path in [world.hub.root, *lasting] if path.exists() and path.stat().st_mode & 0o077
    ] == []
    logs = world.axiowl("log", "--json").stdout + (world.hub.root / "logs" / "courier.log").read_text()
    assert "s3cret" not in logs


def test_old_finished_messages_are_pruned_and_waiting_ones_stay(world):
    with mock.patch("time.time", return_value=time.time() - 31 * 86400):
        old = world.send("operator", "old")
        waiting = world.send(world.chat(fault="full"), expires_in=10**8)
    with mock.patch.object(messages, "ALWAYS_KEPT", 1), mock.patch.object(records, "_PRUNE_EVERY", 1):
        recent = [world.send("operator", "recent") for _ in range(3)]
    assert [each.id for each in world.inbox()] == [each.message_id for each in recent]
    assert world.receipt(waiting).state == "accepted_by_axiowl"
    assert old.message_id not in {event["message_id"] for event in api.events(world.hub)}


@pytest.mark.parametrize(
    "content",
    [b"loop_sends = 7\n", b"\xef\xbb\xbfloop_sends = 7\r\n", "# \xe9\r\nloop_sends = 7".encode("utf-16")],
    ids=["clean", "notepad", "powershell"],
)
def test_settings_are_read_as_editors_save_them(hub, content):
    (hub.folder("") / "config.toml").write_bytes(content)
    assert hub.settings.loop_sends == 7


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Loop_Sends = 7", "Loop_Sends"),
        ('loop_sends = "7"', "expected a number in loop_sends"),
        ("loop_sends = 0", "loop_sends must be above 0"),
        ('notify_command = "say"', "expected a list in notify_command"),
        ("loop_sends: 7", "line 1"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_in_the_settings_is_named_and_nothing_is_sent(scratch, content, cause):
    scratch.configure(content)
    run = scratch.axiowl("send", "--to", "operator", "--body", "hi")
    assert (run.exit_code, cause in run.stderr, "config.toml" in run.stderr) == (1, True, True)
