import itertools
from contextlib import ExitStack, contextmanager

from axiowl.testing import Scratch, eventually
from axiowl.testing.conformance import Subject
from tests.codex import user as codex_user
from tests.support.codex import Codex
from tests.support.codex_model import message_id, replies, tool_json
from tests.support.vscode import NEWER, VSCode

body_of, copies = codex_user.body_of, codex_user.copies
COMMANDS = ["!touch ran", "/clear", "@terminal touch ran"]
LARGE = "".join(f"\t{number:07} naïve 🦉\r\n" for number in range(5000))

_numbers = itertools.count()


class User(codex_user.User):
    """Someone with AxiOwl and VS Code on a machine of their own."""

    def __init__(self, scratch, vscode):
        super().__init__(scratch, None)
        self.vscode = vscode
        self.window = None

    def native_chat(self, behaviour=None):
        return self.window.chat(f"native {next(_numbers)}", behaviour)

    def copilot_chat(self, behaviour=None, **options):
        return self.vscode.copilot_chat(f"copilot {next(_numbers)}", behaviour, **options)

    def send(self, chat, body, *options):
        return self._past_typing(super().send(chat, body, *options))

    def _past_typing(self, sent):
        """What a test did in the window a moment ago can count as typing, which holds a message briefly."""

        def later_receipt():
            receipt = self.receipt(sent)
            return receipt["reason_code"] != "user_typing" and receipt

        return eventually(later_receipt) if sent.get("reason_code") == "user_typing" else sent

    def delivered(self, chat, body, *options):
        """The receipt of a send, once the turn that it started has ended."""
        return self.until(self.send(chat, body, *options), state="delivered", turn="completed")

    def create(self, provider, name, *options):
        command = ["create", "--provider", provider, "--name", name, "--body", f"be {name}", "--json"]
        return self._past_typing(self.axiowl(*command, *options).json)

    def listed(self, provider):
        return {row["session_id"]: row for row in self.axiowl("discover", provider, "--json").ok().lines}

    @contextmanager
    def codex_chat(self):
        with Codex(self.scratch.home, self.scratch.env, serve=False) as self.codex:
            (self.scratch.bin / "codex").symlink_to(self.codex.program)
            self.axiowl("setup", "codex", "--yes").ok()
            self.codex.start_server()
            yield self.chat(replies("pong from Codex"), name="Planner")


@contextmanager
def new_user(version=NEWER, *, agent_host=False, window=True):
    """One who has run `axiowl setup vscode`, and has started the editor."""
    with Scratch() as scratch, ExitStack() as stack:
        user = User(scratch, stack.enter_context(VSCode(scratch, version)))
        scratch.configure("loop_sends = 1000\n")
        scratch.axiowl("setup", "vscode", "--yes").ok()
        user.vscode.start(agent_host=agent_host)
        user.window = user.vscode.window() if window else None
        yield user


def subject_of(user, chat):
    @contextmanager
    def busy():
        chat.wait_until_idle()
        gate = chat.busy()
        yield
        gate.open()

    return Subject(scratch=user.scratch, address=chat.address, received=lambda: chat.texts, busy=busy)


def assert_round_trips_with_codex(user, chat):
    """Each asks the other through AxiOwl's tools, and each replies under its own identity."""
    chat.script.behaviour = replies("pong from VS Code")
    with user.codex_chat() as planner:
        question = {"body": "ping from Codex", "expect_reply": True}
        asked = tool_json(planner.call_tool("axiowl_send_message", to=chat.name, **question))
        chat.allowing(lambda: copies(planner, "pong from VS Code"))
        _assert_exchange(user, asked, planner, chat, "ping from Codex", "pong from VS Code")

        chat.allowing(chat.is_idle)
        question = {"body": "ping from VS Code", "expect_reply": True}
        asked = tool_json(chat.call_tool("axiowl_send_message", to=planner.name, **question))
        _assert_exchange(user, asked, chat, planner, "ping from VS Code", "pong from Codex")


def _assert_exchange(user, asked, asker, answerer, question, answer):
    got_question, got_answer = answerer.wait_for(question).text, asker.wait_for(f"\n{answer}\n").text
    assert (body_of(got_question), message_id(got_question)) == (question, asked["message_id"])
    assert f'from "{asker.name}"' in got_question.splitlines()[0]
    assert f'from "{answerer.name}"' in got_answer.splitlines()[0]
    receipt = user.until(asked, state="replied")
    assert (receipt["sender"], receipt["address"]) == (asker.name, answerer.address)
    assert (receipt["reply"]["body"], receipt["reply"]["source"]) == (answer, "message")
    assert user.until(receipt["reply"], turn="completed")["address"] == asker.address
    assert copies(answerer, question) == copies(asker, f"\n{answer}\n") == 1


def send_alternately(user, chats, count, *, together):
    """Send `count` messages in turn to `chats`, `together` at a moment. Returns the bodies for each chat."""
    bodies = [f"number {next(_numbers)}" for _ in range(count)]
    targets = list(zip(bodies, itertools.cycle(chats)))
    for start in range(0, count, together):
        sends = [
            user.scratch.start("send", "--to", chat.name, "--from", f"sender {place}", "--body", body)
            for place, (body, chat) in enumerate(targets[start : start + together])
        ]
        for send in sends:
            errors = send.communicate(timeout=200)[1]
            assert send.returncode in (0, 3), errors
    for body, chat in targets:
        chat.wait_for(f"\n{body}\n")
    eventually(lambda: not user.axiowl("status", "--json").json["undelivered"])
    return [bodies[place :: len(chats)] for place in range(len(chats))]


def relayed_bodies(texts):
    return sorted(body_of(text) for text in texts if message_id(text))
