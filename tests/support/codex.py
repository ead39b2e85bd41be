"""Real Codex in a scratch home, with only its model scripted."""

import itertools
import json
import os
import subprocess
import threading
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import unix_connect

from tests.support.codex_model import ScriptedModel
from tests.support.scripted_chat import ScriptedChat
from tests.support.tmux import Terminal, end_process_tree
from tests.support.waiting import wait_until

CONFIG = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
[analytics]
enabled = false
[features]
apps = false
remote_plugin = false
shell_snapshot = false
[projects.{work}]
trust_level = "trusted"
"""


def codex_program():
    """The build under test: the makers' PyPI package, unless `AXIOWL_TEST_CODEX` names another."""
    if other := os.environ.get("AXIOWL_TEST_CODEX"):
        return Path(other)
    return pytest.importorskip("codex_cli_bin").bundled_codex_path()


class Codex:
    """Codex for the user whose home folder is `home`. Use it in a `with` block.

    `env` is that user's environment; `self.env` is the same with `codex` on its PATH. The app server runs as
    our own child, where plain `codex` looks for its daemon, unless `serve` is false.
    """

    def __init__(self, home, env=None, *, serve=True):
        self.program = codex_program()
        self.home = Path(home)
        self.model = ScriptedModel()
        self.env = {"HOME": str(home), "PATH": os.defpath, "LANG": "C.UTF-8", **(env or {})}
        self.env["PATH"] = os.pathsep.join([str(self.program.parent), self.env["PATH"]])
        self.codex_home = Path(self.env.get("CODEX_HOME", self.home / ".codex"))
        self.socket = self.codex_home / "app-server-control" / "app-server-control.sock"
        self.work = self.home / "work"
        self.work.mkdir(parents=True, exist_ok=True)
        settings = self.codex_home / "app-server-daemon" / "settings.json"
        settings.parent.mkdir(parents=True, exist_ok=True)
        settings.write_text(json.dumps({"updater": {"autoUpdateEnabled": False}}))
        config = CONFIG.format(url=self.model.url, work=json.dumps(str(self.work)))
        (self.codex_home / "config.toml").write_text(config)
        # Codex looks for plugin catalogues and news. The scripted model's server refuses them all.
        (self.codex_home / ".env").write_text(f"HTTPS_PROXY={self.model.url}\nNO_PROXY=127.0.0.1\n")
        self.server = self.client = None
        self.knows_tools = False
        self._cleanup = ExitStack()
        self._cleanup.callback(self.model.close)
        self._cleanup.callback(self.stop_server)
        if serve:
            self.start_server()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._cleanup.close()

    def run(self, *arguments):
        """Run a `codex` command to its end, and return what it printed."""
        process = self.spawn(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")
        printed, errors = process.communicate(timeout=120)
        assert process.returncode == 0, errors
        return printed

    def spawn(self, *arguments, **options):
        """Start a `codex` command, which ends with the `with` block at the latest."""
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        process = psutil.Popen([self.program, *arguments], env=self.env, cwd=self.work, **quiet | options)
        self._cleanup.callback(process.wait)
        self._cleanup.callback(end_process_tree, process)
        return process

    def start_server(self):
        self.server = self.spawn("app-server", "--listen", "unix://")
        self.connect()

    def connect(self):
        """Connect `self.client` to whichever daemon serves this home."""
        self.client = Client.when_listening(self.socket)

    def stop_server(self):
        """Kill the app server, which closes every chat on it."""
        if self.server:
            end_process_tree(self.server)
        if self.client:
            self.client.close()
        self.server = self.client = None
        self.knows_tools = False
        listener = self.socket.resolve()  # It is outside the scratch home.
        for leftover in (listener, listener.with_suffix(".lock"), self.socket):
            leftover.unlink(missing_ok=True)

    def restart_server(self):
        self.stop_server()
        self.start_server()

    def call(self, method, **params):
        return self.client.call(method, **params)

    def chat(self, name=None, behaviour=None, **settings):
        """Open a chat with no terminal. `settings` go to `thread/start`: `sandbox`, `model`, and so on."""
        thread = self.call("thread/start", **{"cwd": str(self.work), **settings})["thread"]
        return self._adopt(thread["id"], name, behaviour)

    def terminal_chat(self, name=None, behaviour=None, *, arguments=()):
        """Start plain `codex` in a terminal. With `--no-daemon` among `arguments`, it says hello first."""
        known = set(self.call("thread/loaded/list")["data"]) if self.client else set()
        terminal = self.terminal(*arguments)
        if "--no-daemon" in arguments:
            hello = f"hello from terminal {terminal.pid}"
            submit(terminal, hello)
            thread_id = self.thread_that_received(hello)
        else:
            thread_id = wait_until(lambda: self._new_thread(known), terminal.screen)
        return self._adopt(thread_id, name, behaviour, terminal)

    def terminal(self, *arguments, ready="scripted"):
        terminal = Terminal([self.program, *arguments], env=self.env, cwd=self.work)
        self._cleanup.callback(terminal.close)
        terminal.wait_for(ready)
        return terminal

    def thread_that_received(self, part):
        received = self.model.wait_for(part)
        return next(key for key, thread in list(self.model.threads.items()) if received in thread.received)

    def _new_thread(self, known):
        for thread_id in set(self.call("thread/loaded/list")["data"]) - known:
            if not self.call("thread/read", threadId=thread_id)["thread"]["ephemeral"]:
                return thread_id
        return None

    def _adopt(self, thread_id, name, behaviour, terminal=None):
        self.model.threads[thread_id].behaviour = behaviour
        if name:
            self.call("thread/name/set", threadId=thread_id, name=name)
        return Chat(self, thread_id, terminal)


def submit(terminal, text):
    terminal.type(text)
    terminal.press("End", "Enter")  # Straight after fast typing, Enter counts as part of a paste.


class Chat(ScriptedChat):
    """One Codex thread, as its user and its model see it."""

    def __init__(self, codex, thread_id, terminal=None):
        self.codex, self.model = codex, codex.model
        self.id = thread_id
        self.address = f"codex-thread:{thread_id}"
        self.terminal = terminal
        self.script = codex.model.threads[thread_id]

    def say(self, text, behaviour=None):
        """Send `text` as the user. The model meets it with `behaviour`, if one is given."""
        if behaviour:
            self.script.once.append(behaviour)
        if not self.codex.knows_tools:
            self.wait_for_tools()
        count = len(self.texts)
        if self.terminal:
            submit(self.terminal, text)
        else:
            self.codex.call("turn/start", threadId=self.id, input=[{"type": "text", "text": text}])
        wait_until(lambda: text in self.texts[count:], f"the model to receive {text!r}")

    def wait_for_tools(self):
        """A turn waits only a second for an MCP server whose tools the daemon has not yet seen."""
        if self.codex.client:
            with suppress(CodexError):  # Another process has the chat.
                only = {"serverName": "axiowl", "detail": "toolsAndAuthOnly"}
                servers = self.codex.call("mcpServerStatus/list", threadId=self.id, **only)["data"]
                self.codex.knows_tools = any(server["tools"] for server in servers)

    def wait_until_ready(self):
        self.wait_until_idle()
        self.wait_for_tools()

    def status(self):
        return self.codex.call("thread/read", threadId=self.id)["thread"]["status"]

    def wait_until_idle(self):
        wait_until(lambda: self.status()["type"] != "active", self.status)

    def turns(self):
        """The latest turns, oldest first."""
        return self.codex.call("thread/turns/list", threadId=self.id, limit=100)["data"][::-1]

    def close(self):
        """Leave the chat saved and not loaded, without the minute that the daemon would wait."""
        self.wait_until_idle()
        if self.terminal:
            self.terminal.close()
            self.terminal = None
        self.codex.call("thread/archive", threadId=self.id)
        self.codex.call("thread/unarchive", threadId=self.id)


class CodexError(Exception):
    pass


class Client:
    """A bare connection to the app server that shares no code with AxiOwl. It answers no approval."""

    def __init__(self, socket):
        options = {"max_size": None, "compression": None, "ping_interval": None, "open_timeout": 90}
        self._cleanup = ExitStack()
        self._socket = self._cleanup.enter_context(unix_connect(str(socket.resolve()), **options))
        self._ids = itertools.count()
        self._answers = {}
        self.approvals = []
        threading.Thread(target=self._read, daemon=True).start()
        client = {"name": "codex-tests", "version": "1"}
        self.call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        self.send({"method": "initialized"})

    @classmethod
    def when_listening(cls, socket):
        def attempt():
            with suppress(FileNotFoundError, ConnectionRefusedError):
                return cls(socket)

        return wait_until(attempt, "Codex's app server to listen")

    def send(self, message):
        self._socket.send(json.dumps(message))

    def call(self, method, **params):
        number = next(self._ids)
        answer = self._answers[number] = Future()
        self.send({"id": number, "method": method, "params": params})
        if "error" in (message := answer.result(timeout=120)):
            raise CodexError(message["error"])
        return message["result"]

    def close(self):
        self._cleanup.close()

    def _read(self):
        with suppress(ConnectionClosed):
            for message in map(json.loads, self._socket):
                if "method" not in message:
                    self._answers.pop(message["id"]).set_result(message)
                elif "id" in message:
                    self.approvals.append(message)
