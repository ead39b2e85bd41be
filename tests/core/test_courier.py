"""The courier carries on when a caller has gone."""

import json
import sys
import time
from unittest import mock

import psutil

from axiowl import api
from axiowl._core import courier, courier_control, records, rounds
from axiowl.carrier import accept
from axiowl.testing import eventually


def start_for(world, chat):
    """Leave a message with a running courier."""
    sent = world.send(chat)
    eventually(lambda: courier_control.is_running(world.hub))
    return sent


def test_held_messages_go_out_in_order_after_their_senders_have_exited(world):
    chat = world.chat("Bob", fault="full")
    for number in range(3):
        assert world.axiowl("send", "--to", "bob", "--body", number).exit_code == 3
    chat.set(fault="")
    eventually(lambda: len(chat.texts) == 3)
    assert chat.bodies == ["0", "1", "2"]


def test_a_finished_send_starts_no_courier(world):
    world.axiowl("send", "--to", "operator", "--body", "hi").ok()
    assert not courier_control.log_path(world.hub).exists()


def test_an_edge_can_ask_for_the_courier_which_gets_none_of_the_callers_secrets(world):
    world.chat("Bob", fault="wants_courier")
    run = world.axiowl("send", "--to", "bob", "--body", "hi", "--json", env={"API_TOKEN": "s3cret"})
    sent = world.until(api.receipt(world.hub, run.json["message_id"]), state="delivered")
    if sys.platform != "win32":
        sender = psutil.Process(int(sent.evidence["pid"]))
        assert sender.cmdline()[-1] == "courier"
        assert "API_TOKEN" not in sender.environ()


def test_the_next_command_brings_back_a_courier_that_died(world):
    chat = world.chat(fault="full")
    start_for(world, chat)
    eventually(lambda: not courier_control.starting_path(world.hub).exists())
    world.scratch.end_processes()
    eventually(lambda: not courier_control.is_running(world.hub))
    chat.set(fault="")
    world.axiowl("inbox").ok()
    assert eventually(lambda: chat.bodies) == ["hello"]


def test_of_couriers_that_start_at_once_one_stays(world):
    chat = world.chat(fault="full")
    with mock.patch.object(courier_control, "start_courier"):
        sent = [world.send(chat, str(number)) for number in range(5)]
    couriers = [world.scratch.start("courier") for _ in range(3)]
    eventually(lambda: sum(each.poll() is None for each in couriers) == 1)
    chat.set(fault="")
    world.until(sent[-1], state="delivered")
    assert chat.bodies == list("01234")
    courier_control.stop_courier(world.hub)
    assert [each.communicate() for each in couriers] == [(b"", b"")] * 3


def test_a_chat_that_hangs_holds_up_no_other(world):
    slow, quick = world.chat(fault="full"), world.chat(fault="full")
    sent = [world.send(slow), world.send(quick)]
    slow.set(fault="hangs")
    eventually(lambda: api.get_message(world.hub, sent[0].message_id).attempting)
    quick.set(fault="")
    assert eventually(lambda: quick.bodies) == ["hello"]


def test_the_courier_exits_when_there_is_no_work(world):
    chat = world.chat(fault="wants_courier")
    with mock.patch.object(courier_control, "start_courier"), mock.patch.object(courier, "LINGER", 0.1):
        accept(world.hub, api.mailbox(world.hub), chat.agent, api.Draft(body="hello"))
        hub = api.Hub(world.hub.root, in_courier=True)
        courier.run_courier(hub)
        hub.store.close()
    assert chat.bodies == ["hello"]


def test_a_message_stored_before_the_clock_was_set_back_still_goes_out(world):
    chat = world.chat(fault="full")
    with mock.patch("time.time", return_value=time.time() + 86400 * 30):
        world.send(chat)
    chat.set(fault="")
    assert eventually(lambda: chat.bodies) == ["hello"]


def test_a_clock_set_ahead_expires_what_is_held_with_a_notice_and_prunes_no_recent_message(world):
    sender, chat = world.chat(), world.chat(fault="full")
    world.send("operator", "finished")
    now = time.time()
    with mock.patch.object(courier_control, "start_courier"):
        held = sender.send(chat)
    with mock.patch.object(records, "_PRUNE_EVERY", 1):
        for days in (400, 400.001):
            with mock.patch("time.time", return_value=now + 86400 * days):
                rounds.work_on(world.hub, chat.address)
                rounds.work_on(world.hub, sender.address)
    assert (world.receipt(held).reason_code, chat.texts) == ("expired", [])
    [notice] = sender.texts
    assert f"{held.message_id} to" in notice
    assert [each.body for each in world.inbox()] == ["finished"]


def test_notify_command_runs_once_for_each_need(world):
    told = world.scratch.home / "told"
    script = f"import sys; print(sys.argv[1], file=open({str(told)!r}, 'a'))"
    world.scratch.configure(f"notify_command = {json.dumps([sys.executable, '-c', script])}")
    first, second = world.chat("$(first)", fault="paused"), world.chat("second", fault="paused")
    world.send(first), world.send(first, "again")
    eventually(lambda: told.exists() and told.read_text())
    world.send(second)
    eventually(lambda: "second" in told.read_text())
    assert told.read_text().splitlines() == [
        f"AxiOwl: a message to {title} is stalled: the toy's queue is paused. Run: toy open {chat.id}"
        for title, chat in [("$(first)", first), ("second", second)]
    ]


def test_setup_remove_stops_the_courier_and_lists_what_is_undelivered(world):
    sent = start_for(world, world.chat(fault="full"))
    assert sent.message_id in world.axiowl("setup", "--remove", "--yes").ok().stderr
    assert not courier_control.is_running(world.hub)
