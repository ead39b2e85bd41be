"""The Codex edge beside the least that Codex itself needs. Run as `python -m benchmarks.codex`."""

import itertools
import json
import sys
import time
from pathlib import Path

from attrs import evolve
from websockets.sync.client import unix_connect

from axiowl import api
from axiowl.plugin import Query
from axiowl_codex import check, discover
from benchmarks.timing import ROUNDS, interleaved, machine, report
from tests.codex.user import new_user
from tests.support.codex_model import shell

CHATS = 2000
HISTORY_MB = 50

numbers = itertools.count()


def text_input(text):
    return [{"type": "text", "text": text}]


def bare_call(codex, method, **params):
    """Connect, shake hands and make one call."""
    with unix_connect(str(codex.socket.resolve()), compression=None, ping_interval=None) as socket:

        def call(number, method, params):
            socket.send(json.dumps({"id": number, "method": method, "params": params}))
            while json.loads(socket.recv()).get("id") != number:
                pass

        client = {"clientInfo": {"name": "bare", "version": "1"}, "capabilities": {"experimentalApi": True}}
        call(0, "initialize", client)
        socket.send('{"method": "initialized"}')
        call(1, method, params)


class McpServer:
    """AxiOwl's MCP server, called as Codex calls it for one sandboxed chat."""

    def __init__(self, user):
        self._process = user.scratch.start("mcp-server", "--host", "codex", "--provider", "codex")
        self.request("initialize", {})

    def send(self, sender, to, body):
        meta = {"threadId": sender.id, "x-codex-turn-metadata": {"sandbox_mode": "workspace-write"}}
        call = {"name": "axiowl_send_message", "arguments": {"to": to, "body": body}, "_meta": meta}
        result = self.request("tools/call", call)
        state = json.loads(result["content"][0]["text"]).get("state")
        assert state in ("accepted_by_provider", "delivered"), result

    def request(self, method, params):
        request = {"jsonrpc": "2.0", "id": next(numbers), "method": method, "params": params}
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        self._process.stdin.flush()
        return json.loads(self._process.stdout.readline())["result"]


def send_to_model():
    with new_user(set_up=True) as user:
        user.scratch.configure("loop_sends = 1000000\n")
        codex, chat = user.codex, user.chat()
        sender, server = user.chat(), McpServer(user)

        def until_the_model_has_it(send):
            def route():
                text = f"ping {next(numbers)}."
                send(text)
                with codex.model.arrival:
                    assert codex.model.arrival.wait_for(lambda: text in chat.texts[-1], 60)
                return chat.script.received[-1].at

            return route

        def settle():
            chat.wait_until_idle()
            time.sleep(0.3)  # Lets the courier finish with the last message.

        routes = {
            "bare socket call": lambda text: bare_call(
                codex, "turn/start", threadId=chat.id, input=text_input(text)
            ),
            "bare socket call, to the queue": lambda text: bare_call(
                codex, "thread/queue/add", threadId=chat.id, input=text_input(text), clientUserMessageId=text
            ),
            "MCP send, by title": lambda text: server.send(sender, chat.name, text),
            "MCP send, by address": lambda text: server.send(sender, chat.address, text),
            "`codex queue`": lambda text: codex.run("queue", "--thread", chat.id, f"--message={text}"),
            "`axiowl send`": lambda text: user.send(chat.name, text),
        }
        routes = {name: until_the_model_has_it(send) for name, send in routes.items()}
        report("From the send until the model has the text", interleaved(routes, between=settle))


def discovery():
    with new_user() as user:
        codex = user.codex
        save_many_chats(user)

        def list_all():
            count, page = 0, {"nextCursor": None}
            while not count or page["nextCursor"]:
                page = codex.call("thread/list", limit=100, useStateDbOnly=True, cursor=page["nextCursor"])
                count += len(page["data"])
            assert count == CHATS

        def expect(count, found):
            assert len(found) == count, len(found)

        with user.scratch.entered() as hub:
            routes = {
                "Codex's fastest listing": list_all,
                "discovery, in a running AxiOwl": lambda: expect(CHATS, api.discover(hub, ["codex"]).agents),
                "`axiowl discover codex`": lambda: expect(CHATS, user.discover()),
                "open and recent chats": lambda: expect(
                    20, api.discover(hub, ["codex"], recent=20).agents[:20]
                ),
                "a closed chat by name": lambda: expect(
                    1, discover(hub, Query(provider="codex", name="OLD 7"))
                ),
                "an open chat by name": lambda: expect(
                    1, discover(hub, Query(provider="codex", name="open", open_only=True))
                ),
            }
            report(f"Among {CHATS:,} chats", interleaved(routes, rounds=min(ROUNDS, 10)))


def save_many_chats(user):
    """One real chat, and copies of its file, which Codex indexes when it starts without its databases."""
    codex, chat = user.codex, user.chat()
    original = Path(codex.call("thread/read", threadId=chat.id)["thread"]["path"])
    codex.stop_server()
    saved = original.read_text()
    ids = [f"{chat.id[:-6]}{number:06x}" for number in range(CHATS - 1)]
    for thread_id in ids:
        original.with_name(original.name.replace(chat.id, thread_id)).write_text(
            saved.replace(chat.id, thread_id)
        )
    for database in codex.codex_home.glob("state_*.sqlite*"):
        database.unlink()
    codex.start_server()
    for number, thread_id in enumerate(ids):
        codex.call("thread/name/set", threadId=thread_id, name=f"old {number}")
    codex.call("thread/name/set", threadId=chat.id, name="open")
    codex.call("thread/resume", threadId=chat.id, excludeTurns=True)


def proof():
    with new_user() as user:
        short, long = user.chat(), user.chat()
        history = Path(user.codex.call("thread/read", threadId=long.id)["thread"]["path"])
        while history.stat().st_size < HISTORY_MB * 2**20:
            long.perform(shell("head -c 700000 /dev/urandom | base64", max_output_tokens=50))
        with user.scratch.entered() as hub:

            def read_back(chat):
                sent = user.until(user.send(chat, "prove it"), turn="completed")
                agent = api.resolve(hub, chat.address)
                message = evolve(api.get_message(hub, sent["message_id"]), state="uncertain", evidence={})

                def route():
                    assert check(hub, agent, message).turn == "completed"

                return route

            routes = {"a new chat": read_back(short), f"a {HISTORY_MB} MB history": read_back(long)}
            report("Reading a message back", interleaved(routes))


if __name__ == "__main__":
    print(machine())
    for benchmark in (send_to_model, discovery, proof):
        if len(sys.argv) == 1 or benchmark.__name__ in sys.argv:
            benchmark()
