"""The server, as a host or a shell pipe meets it."""

import json
import sqlite3
from contextlib import closing

import pytest

HANDSHAKE = b'{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}\n'
PROBE = HANDSHAKE + b'{"jsonrpc":"2.0","id":2,"method":"tools/list","params":{}}\n'
READ_ONLY = {"get_send_status", "whoami", "list_agents", "discover", "status", "version"}
WRITING = {"send_message", "create_agent", "rename_agent", "registry_add_agent"}


def piped_send(chat, body):
    params = {
        "name": "axiowl_send_message",
        "arguments": {"to": "operator", "body": "BODY"},
        "_meta": {"chat": chat.id},
    }
    request = json.dumps({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params})
    return request.encode().replace(b'"BODY"', body) + b"\n"


def serve(world, stdin):
    return world.axiowl(
        "mcp-server", stdin=stdin, env={"AXIOWL_MCP_HOST": "toy", "AXIOWL_MCP_PROVIDER": "toy"}
    )


def test_a_piped_probe_lists_truthful_and_short_tools(scratch):
    listed = scratch.axiowl("mcp-server", "--host", "codex", "--provider", "codex", stdin=PROBE).ok().lines[1]
    tools = listed["result"]["tools"]
    read_only = {tool["name"].removeprefix("axiowl_"): tool["annotations"]["readOnlyHint"] for tool in tools}
    assert all(read_only[name] for name in READ_ONLY)
    assert not any(read_only[name] for name in WRITING)
    shown = [{part: tool[part] for part in ("name", "description", "inputSchema")} for tool in tools]
    assert len(json.dumps(shown, separators=(",", ":"))) <= 6000


def test_a_piped_call_gets_its_answer_though_the_input_has_ended(world):
    answer = serve(world, HANDSHAKE + piped_send(world.chat(), '"é\\r\\n🦉"'.encode())).ok().lines[1]
    assert json.loads(answer["result"]["content"][0]["text"])["state"] == "delivered"
    assert world.inbox()[0].body == "é\r\n🦉"


@pytest.mark.parametrize(
    "body",
    [b'"caf\xe9"', b'"\\ud83e"', b"[" * 100_000, b"[" * 5000 + b"]" * 5000],
    ids=["latin", "half", "open", "deep"],
)
def test_a_broken_request_sends_nothing_and_the_next_one_works(world, body):
    chat = world.chat()
    run = serve(
        world,
        HANDSHAKE + piped_send(chat, body) + piped_send(chat, b'"fine"').replace(b'"id": 2', b'"id": 3'),
    )
    assert not run.ok().lines[-1]["result"]["isError"]
    assert [message.body for message in world.inbox()] == ["fine"]


def test_a_server_whose_host_stops_reading_ends_with_one_line(world):
    with world.mcp() as mcp:
        mcp.answer(1)
        mcp.process.stdout.close()
        mcp.request("tools/list", {})
        said = mcp.process.stderr.read()
        assert (mcp.process.wait(), said.splitlines()) == (
            1,
            [b"axiowl: the host has stopped reading, so the MCP server ends"],
        )


def test_a_server_that_is_older_than_the_store_says_so_and_stays_up(world):
    chat = world.chat()
    with world.mcp() as mcp:
        assert mcp.call(chat, "send_message", to="operator", body="before")["state"] == "delivered"
        with closing(sqlite3.connect(world.hub.store.path)) as store, store:
            store.execute("UPDATE format SET oldest_reader = 99")
        assert mcp.call(chat, "send_message", to="operator", body="after")["error"]["code"] == "store_too_new"
        assert mcp.call(chat, "version")["version"]
    with closing(sqlite3.connect(world.hub.store.path)) as store:
        assert store.execute("SELECT body FROM texts").fetchall() == [("before",)]


def test_a_server_goes_on_when_a_later_version_adds_to_the_store(world):
    chat = world.chat()
    with world.mcp() as mcp:
        mcp.call(chat, "send_message", to="operator", body="before")
        with closing(sqlite3.connect(world.hub.store.path)) as store:
            store.executescript("ALTER TABLE messages ADD COLUMN later DEFAULT 0; PRAGMA user_version = 99")
        assert mcp.call(chat, "send_message", to="operator", body="after")["state"] == "delivered"
