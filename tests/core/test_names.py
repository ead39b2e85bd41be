"""From what someone typed to exactly one agent."""

from unittest import mock

import pytest

from axiowl import api
from axiowl._core import edges


def resolved(world, name, **options):
    return api.resolve(world.hub, name, **options).address


@pytest.mark.parametrize("typed", ["Café Straße", "  CAFÉ STRASSE ", "cafe\u0301 straße"])
def test_case_unicode_form_and_outer_spaces_do_not_matter(world, typed):
    chat = world.chat("Café Straße")
    assert resolved(world, typed) == chat.address


def test_a_registered_name_beats_an_open_title_which_beats_a_closed_one(world):
    closed = world.chat("twin", status="closed")
    assert resolved(world, "twin") == closed.address
    opened = world.chat("twin")
    assert resolved(world, "twin") == opened.address
    named = world.chat("other")
    api.add_agent(world.hub, name="Twin", provider="toy", session_id=named.id)
    assert resolved(world, "twin") == named.address


def test_a_title_cannot_take_over_an_address_or_a_mailbox(world):
    victim = world.chat("victim")
    world.chat(victim.address), world.chat("operator")
    assert resolved(world, victim.address) == victim.address
    assert resolved(world, "operator") == "mailbox:operator"


def test_a_tie_is_refused_with_handles_that_work(world):
    twins = [world.chat("twin"), world.chat("Twin")]
    with pytest.raises(api.AxiOwlError, match="2 chats are called") as refusal:
        world.send("twin")
    for twin in twins:
        assert twin.agent.handle in str(refusal.value)
        assert resolved(world, twin.agent.handle) == twin.address
        assert twin.texts == []


def test_an_unknown_name_is_refused_with_the_nearest(world):
    world.chat("reviewer")
    with pytest.raises(api.AxiOwlError, match="did you mean 'reviewer'"):
        world.send("reveiwer")


def test_a_title_is_checked_again_when_it_is_used(world):
    first, second = world.chat("lead"), world.chat("other")
    world.send("lead", "one")
    first.set(title="retired"), second.set(title="lead")
    world.send("lead", "two")
    assert (first.bodies, second.bodies) == (["one"], ["two"])


def test_an_accepted_message_stays_with_its_chat_through_a_rename(world):
    first = world.chat("lead", fault="full")
    sent = world.send("lead")
    second = world.chat("lead")
    first.set(title="retired", fault="")
    world.until(sent, state="delivered")
    assert (first.bodies, second.bodies) == (["hello"], [])


def test_strict_asks_no_provider(world):
    chat = world.chat("new")
    with pytest.raises(api.AxiOwlError, match="no agent is called"):
        resolved(world, "new", strict=True)
    api.discover(world.hub)
    assert resolved(world, "new", strict=True) == chat.address


def test_an_at_sign_splits_only_on_a_registered_node(world):
    chat = world.chat("me@example.org")
    assert resolved(world, "me@example.org") == chat.address


def test_discovery_leaves_a_manual_row_as_the_user_made_it(world):
    chat = world.chat("title")
    api.add_agent(world.hub, name="mine", provider="toy", session_id=chat.id, aliases=["m"])
    api.set_enabled(world.hub, "m", False)
    api.discover(world.hub)
    agent = chat.agent
    assert (agent.name, agent.aliases, agent.source, agent.enabled) == ("mine", ("m",), "manual", False)
    with pytest.raises(api.AxiOwlError, match="axiowl registry enable"):
        world.send("mine")


def test_nobody_can_send_as_a_chat(world):
    chat = world.chat("Alice")
    for name in ("alice", chat.address, chat.agent.handle):
        with pytest.raises(api.AxiOwlError, match="choose another name"):
            world.send("operator", sender=name)


def test_a_free_name_is_checked_without_listing_every_chat_and_a_shared_title_is_not_free(world):
    world.chat("twin"), world.chat("twin")
    with mock.patch.object(edges, "discover", wraps=edges.discover) as discover:
        api.mailbox(world.hub, "free")
    assert {call.args[1].name for call in discover.call_args_list} == {"free"}
    with pytest.raises(api.AxiOwlError, match="other chats are called 'twin'"):
        api.mailbox(world.hub, "twin")


def test_a_rename_reaches_the_provider_where_it_can(world):
    willing, unwilling = world.chat("one"), world.chat("two", fault="full")
    assert api.rename(world.hub, "one", "first").in_provider
    assert not api.rename(world.hub, "two", "second").in_provider
    assert [row["title"] for row in world.sql("SELECT title FROM chats")] == ["first", "two"]
    assert (resolved(world, "first"), resolved(world, "second")) == (willing.address, unwilling.address)
    with pytest.raises(api.AxiOwlError, match="choose another name"):
        api.rename(world.hub, "first", "SECOND")


def test_a_deleted_chat_is_no_longer_listed_as_open(world):
    chat = world.chat("gone")
    api.discover(world.hub)
    chat.delete()
    assert {agent.name: agent.status for agent in api.list_agents(world.hub).agents}["gone"] == "closed"
    assert world.send(chat).state == "failed"
