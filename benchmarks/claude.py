"""The Claude Code edge beside the least that Claude Code itself needs. Run as `python -m benchmarks.claude`."""

import itertools
import json
import socket
import sys
import time
import uuid

from attrs import evolve

from axiowl import api, carrier
from axiowl.plugin import Query
from axiowl_claude import check, discover
from benchmarks.codex import McpServer
from benchmarks.timing import ROUNDS, interleaved, machine, report
from tests.claude.user import User, new_user
from tests.codex.user import new_user as new_codex_user
from tests.support.claude import Claude

CHATS = 2000
HISTORY_MB = 50

numbers = itertools.count()


def bare_post(inbox, text):
    """Connect, write one line, and hang up."""
    content = f'<cross-session-message from-name="bare">\n{text}\n</cross-session-message>'
    frame = {"type": "user", "msg_id": str(uuid.uuid4()), "message": {"role": "user", "content": content}}
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(inbox)
        connection.sendall(json.dumps(frame).encode() + b"\n")


def send_to_model(size=0, *, warm=True):
    """The senders are sandboxed Codex chats, one for each route, since Claude Code limits each one's rate."""
    with new_codex_user() as codex_user, Claude(codex_user.scratch) as claude:
        user = User(codex_user.scratch, claude)
        user.scratch.configure("loop_sends = 1000000\n")
        user.axiowl("setup", "--yes").ok()
        chat, server = user.chat(name="target"), McpServer(codex_user)
        first, second = codex_user.chat(), codex_user.chat()
        inbox = chat.record()["messagingSocketPath"]

        def until_the_model_has_it(send):
            def route():
                text = f"ping {next(numbers)}." + " word" * (size // 5)
                send(text)
                with claude.model.arrival:
                    assert claude.model.arrival.wait_for(lambda: text in "".join(chat.texts[-1:]), 60)
                return chat.script.received[-1].at

            return route

        def settle():
            chat.wait_until_idle()
            if size and chat.texts:
                chat.clear()  # Or the model's context would fill.
                chat.say("hello")
            if not warm:
                with user.scratch.entered() as hub:
                    carrier.stop_courier(hub)
            time.sleep(0.5)  # Keeps each sender under Claude Code's rate limit.

        routes = {
            "bare post": lambda text: bare_post(inbox, text),
            "MCP send, by title": lambda text: server.send(first, chat.name, text),
            "MCP send, by address": lambda text: server.send(second, chat.address, text),
            "`axiowl send`": lambda text: user.axiowl("send", "--to", chat.name, stdin=text.encode()).ok(),
        }
        routes = {name: until_the_model_has_it(send) for name, send in routes.items()}
        timings = interleaved(routes, rounds=ROUNDS if warm and not size else min(ROUNDS, 10), between=settle)
        what = f"{size // 1000} KB" if size else "the text" if warm else "the text, with no courier running"
        report(f"From the send until the model has {what}", timings)


def send_100_kb():
    send_to_model(100_000)


def first_send():
    send_to_model(warm=False)


def discovery():
    with new_user() as user:
        saved = user.closed_chat(name="old")
        user.chat(name="open")
        [original] = user.claude.folder.glob(f"projects/*/{saved.id}.jsonl")
        history = original.read_text()
        for number in range(CHATS - 2):
            copy = history.replace(saved.id, other := str(uuid.uuid4())).replace('"old"', f'"old {number}"')
            original.with_stem(other).write_text(copy)

        with user.scratch.entered() as hub:

            def find(count, **query):
                def route():
                    assert len(list(discover(hub, Query(provider="claude", **query)))) == count

                return route

            routes = {
                "`claude agents --json` (open chats only)": lambda: (
                    user.claude.run("agents", "--json") and None
                ),
                "an open chat by name": find(1, name="open", open_only=True),
                "open and recent chats": find(21, recent=20),
                "a closed chat by name, and the open one": find(2, name="OLD 7"),
                "every chat": find(CHATS),
            }
            report(f"Among {CHATS:,} chats", interleaved(routes, rounds=min(ROUNDS, 10)))


def proof():
    with new_user() as user:

        def read_back(megabytes):
            chat = user.chat()
            sent = user.until(user.send(chat, "prove it"), turn="completed")
            chat.close()
            [path] = user.claude.folder.glob(f"projects/*/{chat.id}.jsonl")
            history = path.read_bytes()
            earlier = history.replace(sent.message_id.encode(), str(uuid.uuid4()).encode())
            earlier *= megabytes * 2**20 // len(earlier)
            path.write_bytes(earlier + history)
            message = evolve(api.get_message(hub, sent.message_id), evidence={"offset": str(len(earlier))})
            agent = api.resolve(hub, chat.address)

            def route():
                assert check(hub, agent, message).turn == "completed"

            return route

        with user.scratch.entered() as hub:
            routes = {"a new chat": read_back(0), f"a {HISTORY_MB} MB history": read_back(HISTORY_MB)}
            report("Reading a message back", interleaved(routes))


if __name__ == "__main__":
    print(machine())
    for benchmark in (send_to_model, send_100_kb, first_send, discovery, proof):
        if len(sys.argv) == 1 or benchmark.__name__ in sys.argv:
            benchmark()
