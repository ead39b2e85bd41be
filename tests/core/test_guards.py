"""The guard rails: the sandbox hold and the loop guard."""

import itertools
import re
import shlex
import time
from unittest import mock

import pytest
from attrs import evolve

from axiowl import api
from axiowl._core import courier_control, delivery, edges, permissions


def run_its_command(world, receipt):
    return world.axiowl(*shlex.split(re.search(r"`axiowl (allow .*?)`", receipt.reason)[1])).ok()


def test_a_confined_chat_reaches_an_unconfined_one_only_once_allowed(world):
    boxed, free = world.chat("Boxed; rm -rf", sandbox="confined"), world.chat("Free")
    held = boxed.send(free, "one")
    assert (held.state, held.reason_code, held.needs_user) == ("accepted_by_axiowl", "sandbox_hold", True)
    [need] = api.status(world.hub).needs
    assert f"`{need.command}`" in held.reason
    assert free.texts == []

    run_its_command(world, held)
    world.until(boxed.send(free, "two"), state="delivered")
    assert free.bodies == ["one", "two"]
    assert api.status(world.hub).needs == []

    world.axiowl("allow", boxed.address, "free", "--revoke").ok()
    assert boxed.send(free, "three").reason_code == "sandbox_hold"


def test_replies_confined_chats_and_mailboxes_are_not_held(world):
    boxed, other, free = world.chat(sandbox="confined"), world.chat(sandbox="confined"), world.chat()
    boxed.send(free, "held, and in nobody's way")
    question = free.send(boxed)
    passed = [boxed.send("", reply_to=question.message_id), boxed.send(other), boxed.send("operator")]
    assert [each.state for each in passed] == ["accepted_by_provider", "accepted_by_provider", "delivered"]


def test_a_chat_that_leaves_its_sandbox_while_a_message_waits_does_not_get_it(world):
    boxed, other = world.chat(sandbox="confined"), world.chat(sandbox="confined", fault="full")
    sent = boxed.send(other)
    other.set(sandbox="unconfined")
    world.until(sent, reason_code="sandbox_hold")
    assert other.texts == []


@pytest.mark.parametrize("seen_before", [False, True])
def test_a_send_by_title_is_held_though_the_edge_gives_a_sandbox_only_by_id(world, seen_before):
    boxed, other = world.chat(sandbox="confined"), world.chat("Other", sandbox="confined")
    sender, discover = boxed.agent, edges.discover
    if seen_before:
        with mock.patch("time.time", return_value=time.time() - 5):
            assert other.agent.sandbox == "confined"
    other.set(sandbox="unconfined")

    def brief(hub, query):
        chats = discover(hub, query)
        return chats if query.session_id else [evolve(chat, sandbox="unknown") for chat in chats]

    with mock.patch.object(edges, "discover", brief):
        sent = api.send(world.hub, sender, api.Draft(to="Other", body="hello"))
    assert (sent.reason_code, other.texts) == ("sandbox_hold", [])


def test_a_confined_chat_creates_an_unconfined_one_only_once_allowed(world):
    boxed = world.chat(sandbox="confined")

    def create(name, model):
        request = api.NewChat(provider="toy", name=name, model=model, cwd=str(world.scratch.work))
        return api.create(world.hub, boxed.agent, request, api.Draft(body="begin"))

    assert create("safe", "confined").sandbox == "confined"
    held = create("unsafe", "")
    assert (held.reason_code, len(world.sql("SELECT * FROM chats"))) == ("sandbox_hold", 2)
    run_its_command(world, held)
    assert world.until(held, state="delivered").sandbox == "unconfined"


def test_an_allow_in_the_instant_before_a_hold_is_renewed_still_releases_the_message(world):
    boxed, free = world.chat(sandbox="confined"), world.chat()
    target_of = delivery.target_of

    def allow_meanwhile(hub, message):
        permissions.lift_hold(hub, message.id, leave_sandbox=True)
        hub.store.run("INSERT INTO permissions VALUES (?, ?)", boxed.address, free.address)
        return target_of(hub, message)

    with mock.patch.object(courier_control, "start_courier"):
        held = api.get_message(world.hub, boxed.send(free).message_id)
    with mock.patch.object(delivery, "target_of", allow_meanwhile):
        assert delivery.attempt(world.hub, held).state == "accepted_by_provider"


def test_a_ring_of_three_chats_stops_until_the_user_lets_it_go_on(world):
    ring = [world.chat(name) for name in "ABC"]
    for number in itertools.count():
        sent = ring[number % 3].send(ring[(number + 1) % 3], f"round {number}")
        if sent.state == "accepted_by_axiowl":
            break
    assert (number, sent.reason_code) == (300, "loop_hold")
    assert "A sent 100 messages without a pause" in api.status(world.hub).needs[0].what

    run_its_command(world, sent)
    world.until(ring[0].send(ring[1], "onwards"), state="delivered")
    assert ring[1].bodies[-2:] == ["round 300", "onwards"]
    assert api.list_permissions(world.hub) == []


def test_the_sixth_identical_message_in_a_row_is_held(world):
    parrot, other = world.chat(), world.chat()
    assert [parrot.send(other, "thanks").reason_code for _ in range(6)] == ["accepted"] * 5 + ["loop_hold"]


def test_a_pair_that_works_for_three_hours_is_left_alone(world):
    pair = [world.chat(), world.chat()]
    start, last = time.time() - 3 * 3600, None
    for number in range(120):
        with mock.patch("time.time", return_value=start + number * 90):
            sender, target = pair[number % 2], pair[1 - number % 2]
            last = sender.send(target, f"step {number}", reply_to=last.message_id if last else "")
    assert [len(chat.texts) for chat in pair] == [60, 60]


def test_a_pause_starts_the_count_again(world):
    world.scratch.configure("loop_sends = 2")
    chat, other = world.chat(), world.chat()
    with mock.patch("time.time", return_value=time.time() - 1801):
        chat.send(other, "one"), chat.send(other, "two")
    assert chat.send(other, "three").state == "accepted_by_provider"
