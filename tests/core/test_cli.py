"""The command line, as people and scripts use it."""

import json
import signal
import subprocess
import sys

import pytest

from axiowl import api
from axiowl.plugin import MAX_BODY_BYTES
from axiowl.testing import eventually

AWKWARD = '--help !x /clear $(id) `id` %PATH% ~ *.txt "a" \\ \r\n\té 🦉\n'
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


def test_version(scratch):
    assert scratch.axiowl("--version").ok().stdout == "axiowl 0.1.0\n"


def test_a_body_arrives_exact_from_an_argument_a_file_and_stdin(scratch):
    (scratch.work / "body.txt").write_bytes(AWKWARD.encode())
    scratch.axiowl("send", "--to", "operator", "--body", AWKWARD).ok()
    scratch.axiowl("send", "--to", "operator", "--body-file", "body.txt").ok()
    scratch.axiowl("send", "--to", "operator", stdin=AWKWARD.encode()).ok()
    assert [each["body"] for each in scratch.axiowl("inbox", "--json").json["messages"]] == [AWKWARD] * 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_file_from_a_windows_editor_gives_the_same_text(world, encoding):
    body = "é" + "x" * (MAX_BODY_BYTES - 2)
    (world.scratch.work / "body.txt").write_bytes(body.encode(encoding))
    world.axiowl("send", "--to", "operator", "--body-file", "body.txt").ok()
    assert world.inbox()[0].body == body


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["--to", "nobody"], b"hi", "no agent is called 'nobody'"),
        (["--to", "x" * 5000], b"hi", "1 to 200 characters"),
        (["--to", "operator"], b"", "the body is empty"),
        (["--to", "operator"], b"x" * (MAX_BODY_BYTES + 1), "over the limit of 524,288"),
        (["--to", "operator"], b"ok\ncaf\xe9", "not UTF-8 at line 2"),
        (["--to", "operator", "--body-file", "absent"], b"", "cannot read absent"),
        (["--reply-to", "nothing"], b"hi", "no message has the id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_that_names_the_cause(world, arguments, stdin, cause):
    run = world.axiowl("send", *arguments, "--json", stdin=stdin)
    assert (run.exit_code, len(run.stderr.splitlines())) == (1, 1)
    assert cause in run.stderr
    assert cause in run.json["error"]["message"]
    assert world.inbox() == []


@posix_only
@pytest.mark.parametrize(
    "command", [["send", "--to", "operator"], ["mcp-server"], ["registry", "import", "-"]]
)
def test_endless_input_is_refused(scratch, command):
    with open("/dev/zero", "rb") as zeros:
        run = subprocess.run([*scratch.command, *command], stdin=zeros, env=scratch.env, capture_output=True)
    assert (run.returncode, b"over " in run.stderr, len(run.stderr.splitlines())) == (1, True, 1)


@pytest.mark.parametrize(
    "arguments",
    [
        ["send", "--body", "x"],
        ["send", "--to", "a", "--body", "x", "--timeout", "soon"],
        ["allow", "a"],
        ["sned"],
    ],
)
def test_wrong_usage_exits_2(scratch, arguments):
    run = scratch.axiowl(*arguments)
    assert (run.exit_code, run.stdout) == (2, "")


def test_the_exit_code_follows_the_receipt(world):
    def exit_code(*options, **chat):
        return world.axiowl("send", "--to", world.chat(**chat).address, "--body", "hi", *options).exit_code

    assert exit_code() == exit_code("--wait", "delivered") == 0
    assert exit_code(fault="refuses") == exit_code("--no-wake", status="closed") == 1
    assert exit_code(fault="full") == exit_code(fault="raises_after", can_tell=False) == 3
    assert exit_code("--wait", "delivered", "--timeout", "0.1", status="busy") == 3


def test_ask_prints_only_the_answer_of_a_script_that_follows_its_inbox(world):
    api.mailbox(world.hub, "oracle")
    with world.scratch.start("inbox", "--name", "oracle", "--follow", "--json") as oracle:
        asking = world.scratch.start("ask", "oracle", "6 x 7?")
        question = json.loads(oracle.stdout.readline())
        oracle.kill()
    assert (question["body"], question["expect_reply"]) == ("6 x 7?", True)
    world.axiowl("send", "--from", "oracle", "--reply-to", question["message_id"], "--body", "42").ok()
    assert (asking.communicate(), asking.returncode) == ((b"42\n", b""), 0)


def test_receipt_waits_for_all_or_for_any(world):
    ids = [world.send(world.chat(status=status)).message_id for status in ("busy", "idle")]
    any_one = world.axiowl("receipt", *ids, "--wait", "delivered", "--any", "--json").ok()
    assert [each["state"] for each in any_one.json] == ["accepted_by_provider", "delivered"]
    assert world.axiowl("receipt", *ids, "--wait", "delivered", "--timeout", "0.1").exit_code == 3


@posix_only
def test_ctrl_c_during_a_wait_says_that_the_message_still_stands(world):
    chat = world.chat(turn="running")
    asking = subprocess.Popen(
        [*world.scratch.command, "ask", chat.address, "well?"],
        env=world.scratch.env,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    eventually(lambda: chat.texts)
    asking.send_signal(signal.SIGINT)
    assert b"still stands" in asking.communicate()[1]
    assert asking.returncode == 130


def test_no_body_or_title_can_act_on_the_terminal(world):
    nasty = "\x1b]0;x\x07\x9b2J\u202e[red]a[/red]\rb"
    chat = world.chat(nasty, fault="paused")
    chat.send("operator", nasty), world.send(chat, nasty)
    between = ["log", "--between", "operator", chat.address]
    for command in (
        ["inbox"],
        ["list", "agents"],
        ["log"],
        between,
        ["status"],
        ["discover"],
        ["inbox", "--json"],
    ):
        printed = world.axiowl(*command).ok().stdout
        assert "[red]a[/red]" in printed
        assert not set(printed) & set("\x1b\x07\x9b\u202e\r")


def test_log_between_reads_as_a_conversation(world):
    alice, bob = world.chat("Alice"), world.chat("Bob")
    question = alice.send(bob, "Ready?\nReally?")
    world.send(bob, "unrelated")
    bob.send("", "Yes.", reply_to=question.message_id)
    printed = world.axiowl("log", "--between", "alice", "bob").ok().stdout
    assert [line for line in printed.splitlines() if line.startswith("  |")] == [
        "  | Ready?",
        "  | Really?",
        "  | Yes.",
    ]
    assert printed.index("Alice → Bob") < printed.index("Bob → Alice") < printed.index("(a reply)")


def test_status_opens_with_what_needs_the_user(world):
    chat = world.chat("Careful", status="waiting_for_approval")
    lines = world.axiowl("status").ok().stdout.splitlines()
    assert lines[:3] == ["Needs you:", "- Careful waits for your approval", f"    toy open {chat.id}"]


def test_watch_prints_each_step_of_a_receipt_into_a_pipe(world):
    chat = world.chat(status="busy")
    world.send(chat)
    with world.scratch.start("watch", "--json") as watch:
        first = json.loads(watch.stdout.readline())
        chat.set(status="idle")
        second = json.loads(watch.stdout.readline())
        watch.kill()
    assert (first["state"], second["state"]) == ("accepted_by_provider", "delivered")


def test_discover_prints_one_record_a_line(world):
    chat, _other = world.chat("one"), world.chat("two")
    [found] = world.axiowl("discover", "toy", "--json", "--target", "ONE").ok().lines
    assert (found["type"], found["provider"], found["provider_session_id"]) == (
        "discovered_agent",
        "toy",
        chat.id,
    )


def test_agent_names_complete_in_the_shell(world):
    spaced = world.chat("two words").agent
    world.chat("tester").send("operator")
    asked = {"_AXIOWL_COMPLETE": "complete_bash", "COMP_WORDS": "axiowl send --to t", "COMP_CWORD": "3"}
    assert world.axiowl(env=asked).stdout.split() == ["tester", spaced.handle]


def test_a_send_loads_no_heavy_library(world):
    world.chat("Bob")
    world.send("bob")
    run = world.axiowl("send", "--to", "bob", "--body", "hi", env={"PYTHONPROFILEIMPORTTIME": "1"}).ok()
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"mcp", "pydantic", "fabric", "paramiko", "rich", "cattrs", "asyncio"}
