"""Both kinds of VS Code chat, as their user and their model see them."""

import base64
import queue
import uuid

from tests.support.codex_model import Gate, tool
from tests.support.waiting import wait_until

COMPLETE, FAILED = 1, 3


class Chat:
    def known_by(self, part, behaviour=None):
        """Find this chat's script by a text that only it has received."""
        model = self.vscode.model
        self.script = model.scripts[model.chat_that_received(part)]
        self.wait_until_idle()
        self.script.behaviour = behaviour
        return self

    @property
    def texts(self):
        return [received.text for received in self.script.received]

    def wait_for(self, part):
        """The `Received` (text, at, model) whose text has `part` in it."""
        return wait_until(
            lambda: next((each for each in self.script.received if part in each.text), None),
            f"the model to receive {part[:200]!r}",
        )

    def say(self, text, behaviour=None):
        """Send `text` as the user. The model meets it with `behaviour`, if one is given."""
        if behaviour:
            self.script.once.append(behaviour)
        count = len(self.texts)
        self.enqueue(text)
        wait_until(lambda: text in self.texts[count:], f"the model to receive {text!r}")

    def busy(self, behaviour=None):
        """Start a turn that lasts until the returned gate is opened, and then goes on with `behaviour`."""
        gate = Gate()

        def wait(text):
            gate(text)
            return behaviour and behaviour(text)

        self.say("take your time", wait)
        return gate

    def call_tool(self, name, /, **arguments):
        """Have the model call one of AxiOwl's tools, allow that as the user, and return its output."""
        outputs = queue.Queue()

        def behaviour(text):
            outputs.put((yield tool(name, **arguments)))

        self.say("go ahead", behaviour)
        self.allowing(lambda: not outputs.empty())
        return outputs.get()

    def allowing(self, condition):
        """Wait for `condition`, and give each approval that the chat asks for until then."""
        return wait_until(lambda: condition() or self.approve(), self._describe_turn)

    def wait_until_idle(self):
        wait_until(self.is_idle, self._describe_turn)

    def _describe_turn(self):
        return f"the chat's turn, which is {str(self.latest_turn())[-4000:]}"


class NativeChat(Chat):
    def __init__(self, window, session_id):
        self.vscode = window.vscode
        self.window = window
        self.id = session_id
        self.address = f"vscode-chat:{session_id}"
        self.uri = "vscode-chat-session://local/" + base64.urlsafe_b64encode(
            session_id.encode()
        ).decode().rstrip("=")

    @property
    def file(self):
        return next(self.vscode.data.glob(f"User/workspaceStorage/*/chatSessions/{self.id}.jsonl"), None)

    def saved(self):
        return self.file.read_text() if self.file else ""

    def show(self):
        self.window.open(self.uri)

    def press(self, command):
        self.show()
        self.window.command(f"workbench.action.chat.{command}")

    def start_editing(self, text):
        self.show()
        page = self.window.page
        page.locator(".editor-group-container .interactive-request").get_by_text(text).click()
        page.locator(".interactive-request.editing, .interactive-request.editing-input").wait_for()

    def attach(self, file):
        self.show()
        source = """(vscode, file) => vscode.commands.executeCommand(
            "workbench.action.chat.open", { attachFiles: [vscode.Uri.file(file)] })"""
        self.window.run(source, str(file))
        self.window.page.locator(".chat-attached-context").get_by_text(file.name).first.wait_for()

    def move_to(self, window):
        self.show()
        last = self.requests()[-1]["requestId"]
        self.window.command("workbench.action.closeActiveEditor")
        wait_until(lambda: last in self.saved(), "the chat to be saved")
        self.window = window
        self.show()

    def delete(self):
        self.show()
        self.window.command("workbench.action.closeActiveEditor")
        session = {"resource": self._resource(), "providerType": "local", "label": self.name}
        self.window.run(
            "(vscode, session) => void vscode.commands.executeCommand('agentSession.delete', session)",
            session,
        )
        self.window.page.locator(".monaco-dialog-box").get_by_role("button", name="Delete").click()
        wait_until(lambda: not self.file, "the chat's file to go")

    def ask_for_approval(self):
        """Start a turn that stops at a tool's prompt. The returned queue gets the tool's output."""
        outputs = queue.Queue()
        self.say("do something risky", lambda text: outputs.put((yield tool("lab_risky"))))
        self.window.page.get_by_text("May I?").first.wait_for(state="attached")
        return outputs

    def enqueue(self, text):
        self.show()
        submit = {"inputValue": text, "acceptInputOptions": {"queue": "queued", "preserveInput": True}}
        self.window.command("workbench.action.chat.submit", submit)

    @property
    def draft(self):
        self.show()
        return self.window.draft

    @draft.setter
    def draft(self, text):
        self.show()
        self.window.set_draft(text)

    def approve(self):
        self.window.command("workbench.action.chat.acceptTool", {"sessionResource": self._resource()})

    def _resource(self):
        return {"$mid": 1, "scheme": "vscode-chat-session", "authority": "local", "path": self.uri[27:]}

    def requests(self):
        """The live history. Reading it shows the chat."""
        self.show()
        return self.window.export()

    def is_idle(self):
        return self.latest_turn()["modelState"]["value"] in (COMPLETE, FAILED)

    def latest_turn(self):
        return self.requests()[-1]


class CopilotChat(Chat):
    def __init__(self, vscode, session_id):
        self.vscode = vscode
        self.id = session_id
        self.address = f"vscode-copilot:{session_id}"
        self.uri = f"agent-host-copilotcli:/{session_id}"
        self.session_channel = f"copilotcli:/{session_id}"
        self.channel = self.session["defaultChat"]

    @property
    def session(self):
        return self.vscode.host.call("subscribe", self.session_channel)["snapshot"]["state"]

    @property
    def state(self):
        return self.vscode.host.call("subscribe", self.channel)["snapshot"]["state"]

    def dispatch(self, **action):
        self.vscode.host.dispatch(self.channel, **action)

    def enqueue(self, text, **more):
        message = {"text": text, "origin": {"kind": "user"}, **more}
        self.dispatch(type="chat/pendingMessageSet", kind="queued", id=str(uuid.uuid4()), message=message)

    def retry(self):
        self.dispatch(type="chat/turnResume", turnId=self.state["turns"][-1]["id"])

    def pending_approval(self):
        turn = self.state.get("activeTurn", {})
        calls = (part["toolCall"] for part in turn.get("responseParts", []) if part["kind"] == "toolCall")
        waiting = next((call for call in calls if call["status"] == "pending-confirmation"), None)
        return waiting and {"turnId": turn["id"], "toolCallId": waiting["toolCallId"]}

    def approve(self):
        if waiting := self.pending_approval():
            self.dispatch(type="chat/toolCallConfirmed", approved=True, confirmed="user-action", **waiting)

    def is_idle(self):
        return "activeTurn" not in self.state

    def latest_turn(self):
        return self.state.get("activeTurn") or self.state["turns"][-1:]
