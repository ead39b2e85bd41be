"""Real Claude Code in a scratch home, with only its model scripted.

Its config, temp and runtime folders are all the scratch user's, so it sees only the chats started here.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.claude_model import ClaudeModel
from tests.support.programs import PROGRAMS
from tests.support.scripted_chat import ScriptedChat
from tests.support.tmux import Terminal
from tests.support.waiting import wait_until

PROGRAM = PROGRAMS / "claude" / "bin" / "claude"
CURSOR = "❯"  # noqa: RUF001
MADE_UP_KEY = "sk-ant-made-up-for-the-scripted-model"
OFFLINE = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
    "DISABLE_AUTOUPDATER": "1",
}


class Claude:
    """Claude Code for the user of `scratch`. Use it in a `with` block."""

    def __init__(self, scratch, config_dir=None):
        if not PROGRAM.exists():
            pytest.skip("Claude Code is not installed; run .ci/install/claude.sh")
        self.scratch = scratch
        self.program = scratch.bin / "claude"
        self.program.symlink_to(PROGRAM)
        self.model = ClaudeModel()
        self.folder = Path(config_dir or scratch.home / ".claude")
        self.folder.mkdir()
        self.state_file = (self.folder if config_dir else scratch.home) / ".claude.json"
        self.settings_file = self.folder / "settings.json"
        exported = {
            "ANTHROPIC_API_KEY": MADE_UP_KEY,
            "ANTHROPIC_BASE_URL": self.model.url,
            "CLAUDE_CODE_TMPDIR": scratch.env["TMPDIR"],
            **OFFLINE,
        }
        self.env = scratch.env | exported | ({"CLAUDE_CONFIG_DIR": str(config_dir)} if config_dir else {})
        # A chat that AxiOwl wakes gets the environment of a login shell.
        with (scratch.home / ".profile").open("a") as profile:
            for name, value in (exported | {"PATH": scratch.env["PATH"]}).items():
                print(f"export {name}={shlex.quote(value)}", file=profile)
        state = {
            "hasCompletedOnboarding": True,
            "hasResetAutoModeOptInForDefaultOffer": True,
            "hasSeenAutoDefaultNudge": True,
            "customApiKeyResponses": {"approved": [MADE_UP_KEY[-20:]]},
            "projects": {str(scratch.work): {"hasTrustDialogAccepted": True}},
        }
        self.state_file.write_text(json.dumps(state))
        # The usual auto mode would ask the scripted model to judge each tool call.
        self.settings = {"permissions": {"defaultMode": "default"}, "env": OFFLINE}
        self.settings_file.write_text(json.dumps(self.settings, indent=2) + "\n")
        self._cleanup = ExitStack()
        self._cleanup.callback(self.model.close)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def set_up(self):
        chosen = {name: value for name, value in self.env.items() if name == "CLAUDE_CONFIG_DIR"}
        return self.scratch.axiowl("setup", "claude", "--yes", env=chosen).ok()

    def run(self, *arguments):
        options = {"env": self.env, "cwd": self.scratch.work, "stdin": subprocess.DEVNULL, "timeout": 120}
        done = subprocess.run([self.program, *arguments], capture_output=True, encoding="utf-8", **options)
        assert done.returncode == 0, done
        return done.stdout

    def chat(self, name=None, behaviour=None, *, arguments=(), settings=None, cwd=None, launcher=()):
        """Start plain `claude` in a terminal. `settings` are for this chat alone."""
        command = [*launcher, self.program, *(["--name", name] if name else []), *arguments]
        command += ["--settings", json.dumps(settings)] if settings else []
        terminal = Terminal(command, env=self.env, cwd=cwd or self.scratch.work)
        self._cleanup.callback(terminal.close)
        chat = Chat(self, terminal)
        wait_until(lambda: chat.record().get("status"), terminal.screen)
        chat.follow(behaviour)
        return chat

    def records(self):
        """The records of this scratch user's running chats."""
        return [record for path in self.folder.glob("sessions/*.json") if (record := _read(path))]

    def history(self, session_id):
        files = self.folder.glob(f"projects/*/{session_id}.jsonl")
        return [json.loads(line) for file in files for line in file.read_bytes().split(b"\n")[:-1]]

    def wait_until_closed(self, session_id):
        wait_until(lambda: all(record["sessionId"] != session_id for record in self.records()), self.records)


class Chat(ScriptedChat):
    """One Claude Code window, as its user and its model see it."""

    def __init__(self, claude, terminal):
        self.claude, self.model = claude, claude.model
        self.terminal = terminal

    def follow(self, behaviour=None):
        """Take up the session that the window shows now."""
        self.id = wait_until(lambda: self.record().get("sessionId"))
        self.address = f"claude-session:{self.id}"
        self.script = self.claude.model.threads[self.id]
        self.script.behaviour = behaviour or self.script.behaviour

    def record(self):
        return _read(self.claude.folder / "sessions" / f"{self.terminal.pid}.json")

    def wait_until_idle(self):
        wait_until(lambda: self.record().get("status") == "idle", self.terminal.screen)

    wait_until_ready = wait_until_idle

    def enter(self, line):
        """Type a line and press Enter, which counts as pasted if it comes before the line shows."""
        self.terminal.wait_for(CURSOR)
        self.terminal.type(line)
        # The same words may be on the screen from before.
        wait_until(
            lambda: re.search(rf"─\n{CURSOR}\s{re.escape(line)}", self.terminal.screen()),
            self.terminal.screen,
        )
        self.terminal.press("End", "Enter")

    def say(self, text, behaviour=None):
        if behaviour:
            self.script.once.append(behaviour)
        count = len(self.texts)
        self.enter(text)
        wait_until(lambda: text in self.texts[count:], self.terminal.screen)

    def choose(self, option):
        """Pick an option of the dialog that shows."""
        self.terminal.wait_for(option)

        def is_selected():
            time.sleep(0.3)  # A dialog ignores keys that come straight after it opens, or after another key.
            return f"{CURSOR} {option}" in self.terminal.screen() or self.terminal.press("Down")

        wait_until(is_selected, self.terminal.screen)
        wait_until(
            lambda: self.terminal.press("Enter") or option not in self.terminal.screen(), self.terminal.screen
        )

    def clear(self):
        self.enter("/clear")
        wait_until(lambda: self.record().get("sessionId", self.id) != self.id, self.terminal.screen)
        self.follow()

    def close(self, how=signal.SIGHUP):
        """Close the window, as a user would; or kill it."""
        os.kill(self.terminal.pid, how)
        wait_until(self.terminal.has_exited, self.terminal.screen)
        self.terminal.close()


def _read(path):
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return {}
