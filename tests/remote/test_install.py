"""`node install`, on a node that has only Python and Codex."""

import json
import subprocess
import sys
import venv
import zipfile

import pytest

from axiowl.testing import eventually
from axiowl_remote import installer
from tests.support.codex_model import replies
from tests.support.ssh import USER, WHOAMI, Server, write_script
from tests.support.ssh_node import Node

pytestmark = [pytest.mark.ssh, pytest.mark.codex, pytest.mark.timeout(600)]

PROBE = """\
{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}
{"jsonrpc":"2.0","id":2,"method":"tools/list","params":{}}
"""


def plugin_wheel(folder, source):
    wheel = folder / "owl_extra-1.0-py3-none-any.whl"
    info = "owl_extra-1.0.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("owl_extra.py", source)
        archive.writestr(
            f"{info}/METADATA",
            "Metadata-Version: 2.1\nName: owl-extra\nVersion: 1.0\n"
            "Requires-Dist: axiowl-core\nRequires-Dist: iniconfig\n",
        )
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/entry_points.txt", "[axiowl]\nextra = owl_extra\n")
        archive.writestr(f"{info}/RECORD", "")
    return wheel


def install(here, *flags):
    return here.axiowl("node", "install", *flags, timeout=500)


@pytest.fixture(scope="module")
def front(here):
    """The tests below follow one node from its install to its removal, since each install takes a while."""
    with Node(here.ssh, installed=False) as node:
        here.axiowl("node", "add", "--id", "front", *node.server.flags, "--key", here.ssh.key).ok()
        node.install = install(here, "--id", "front").ok()
        node.shell = lambda command, **options: here.ssh.run(node.server, command, **options).stdout
        node.remote = lambda arguments: node.shell(f".local/bin/axiowl {arguments}")
        yield node


def test_the_workflow_and_its_checks_from_a_node_with_only_python_and_codex(here, front):
    assert f"Installed axiowl 0.1.0 on front, at {front.launcher}" in front.install.stdout
    assert "probing the MCP server" in front.install.stderr
    assert "fabric cannot" not in front.install.stderr
    assert front.shell("command -v codex") == ""

    assert front.remote("--version") == "axiowl 0.1.0\n"
    assert "Linux remote Codex endpoint" in front.remote("status")
    assert "axiowl-codex@axiowl" in front.codex.run("plugin", "list")
    assert "axiowl_send_message" in front.shell(
        ".local/bin/axiowl mcp-server --host codex --provider codex", input=PROBE
    )
    plugins = {each["name"] for each in json.loads(front.remote("plugins --json"))["plugins"]}
    assert plugins == {"mailbox", "cli", "relay", "codex", "mcp"}
    assert not list(front.home.glob(".local/lib/axiowl/*/lib/*/site-packages/fabric"))
    assert not list(front.home.glob(".axiowl-payload*"))

    verified = here.axiowl("node", "verify", "--id", "front").ok().stdout
    assert verified.startswith("Node verified: front (127.0.0.1)\n")
    assert f"  | {WHOAMI}\n  | {front.home}\n" in verified
    for layer in ("version", "relay", "role", "codex plugin", "codex MCP server"):
        assert f"\nok    {layer}: " in verified
    [record] = here.axiowl("node", "list", "--json").json["nodes"]
    assert (record["host"], record["ssh_user"], record["last_error"]) == ("127.0.0.1", USER, "")
    assert record["last_verified_at"]

    front.chat(replies("hello back"), name="Test chat")
    row = ["--name", "Remote Test", "--provider", "remote", "--node", "front", "--session", "Test chat"]
    here.axiowl("registry", "add-agent", *row).ok()
    assert "Remote Test" in here.axiowl("list", "agents").stdout
    receipt = here.send("Remote Test", "hello", "--wait", "reply")
    assert (receipt["state"], receipt["reply"]["body"]) == ("replied", "hello back")


def test_a_failure_halfway_leaves_the_old_install_working(here, front):
    launcher, releases = front.launcher.read_text(), set(front.home.glob(".local/lib/axiowl/*"))
    # It starts, and so passes the first checks, but dies when Codex is to be set up.
    spoiler = plugin_wheel(here.scratch.work, "import os, sys\nif 'setup' in sys.argv: os._exit(7)")
    run = install(here, "--id", "front", "--with", spoiler)
    assert (run.exit_code, "node front: could not set up Codex" in run.stderr) == (1, True), run
    assert (front.launcher.read_text(), set(front.home.glob(".local/lib/axiowl/*"))) == (launcher, releases)
    chat = front.chat(replies("still here"))
    assert here.axiowl("ask", f"{chat.name}@front", "well?").stdout == "still here\n"


def test_an_upgrade_through_a_jump_host_ships_a_plugin_and_keeps_waiting_mail(here, front):
    chat = front.chat(replies("kept"))
    gate = chat.busy()
    sent = here.send(f"{chat.name}@front", "before the upgrade", "--expect-reply")
    here.axiowl("node", "disable", "--id", "front").ok()
    gate.open()
    eventually(
        lambda: "coordinator_away" in front.remote("log --json") or "link_lost" in front.remote("log --json")
    )
    (front.home / ".bashrc").write_text("printf 'Welcome, with no line end'")

    folder = here.scratch.folder
    with Server(folder / "jump", folder / "jump-home", here.ssh) as jump:
        here.ssh.config.write_text(
            f"Host 127.0.0.1\n User {USER}\nHost behind\n HostName 127.0.0.1\n ProxyJump 127.0.0.1:{jump.port}\n"
        )
        here.axiowl(
            "node",
            "add",
            "--id",
            "front",
            "--host",
            "behind",
            "--port",
            front.server.port,
            "--ssh-user",
            USER,
        ).ok()
        before = front.launcher.read_text()
        run = install(
            here, "--id", "front", "--with", plugin_wheel(here.scratch.work, "import iniconfig")
        ).ok()
        assert "the route has a jump host" in run.stderr
        assert "Accepted publickey" in (jump.folder / "sshd.log").read_text()
        assert front.launcher.read_text() != before
        assert "extra\t1.0" in front.remote("plugins")
        here.axiowl("node", "enable", "--id", "front").ok()
        assert here.until(sent, state="replied")["reply"]["body"] == "kept"
    here.axiowl("node", "add", "--id", "front", *front.server.flags).ok()


def test_an_upgrade_ships_the_same_plugins_until_told_otherwise(here, front):
    [wheel] = here.scratch.work.glob("*.whl")
    assert str(wheel) in install(here, "--id", "front").ok().stderr
    assert "extra\t1.0" in front.remote("plugins")
    wheel.unlink()
    run = install(here, "--id", "front")
    assert (run.exit_code, f"{wheel}, which is gone" in run.stderr) == (1, True), run
    install(here, "--id", "front", "--no-plugins").ok()
    assert "extra" not in front.remote("plugins")


def test_uninstalling_leaves_codex_as_it_was(here, front):
    run = here.axiowl("node", "remove", "--id", "front", "--uninstall").ok()
    assert f"the node's messages are still in {front.scratch.root}" in run.stderr
    assert not front.launcher.exists()
    assert not (front.home / ".local/lib/axiowl").exists()
    assert "axiowl" not in (front.codex.codex_home / "config.toml").read_text()
    assert here.axiowl("node", "list", "--json").json["nodes"] == []


def test_a_payload_is_written_to_a_file_and_run_by_hand_under_any_prefix(here, front):
    python, machine = front.shell(
        "echo; python3 -c 'import platform as p; print(p.python_version(), p.machine())'"
    ).split()[-2:]
    libc = front.shell("echo; getconf GNU_LIBC_VERSION").split()[-1]
    payload = front.home / "axiowl.pyz"
    here.axiowl(
        "node",
        "payload",
        "--output",
        payload,
        "--python",
        python,
        "--machine",
        machine,
        "--libc",
        f"glibc-{libc}",
    ).ok()
    assert "axiowl done" in front.shell("python3 axiowl.pyz --prefix 'my apps'", timeout=500)
    launcher = front.home / "my apps/bin/axiowl"
    here.axiowl("node", "add", "--id", "manual", *front.server.flags, "--launcher", launcher).ok()
    here.axiowl("node", "verify", "--id", "manual").ok()


@pytest.mark.skipif(sys.platform != "linux", reason="a node runs Linux")
def test_an_old_install_is_removed_once_nothing_runs_from_it(tmp_path):
    place = installer.Place(str(tmp_path))
    used, unused = place.releases / "release-used", place.releases / "release-unused"
    unused.mkdir(parents=True)
    venv.create(used, symlinks=True)
    (next(used.glob("lib/*/site-packages")) / "in-use.pth").write_text(installer.MARK_IN_USE)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([used / "bin/python", "-uc", "print(); input()"], **pipes) as server:
        server.stdout.readline()
        installer.prune(place, keep=set())
        assert list(place.releases.iterdir()) == [used]
        server.communicate(b"\n")
    installer.prune(place, keep=set())
    assert not used.exists()


def test_each_node_that_lacks_something_is_named_before_anything_is_copied(scratch, client):
    with (
        Node(client, installed=False, codex=False) as bare,
        Node(client, installed=False, codex=False) as old,
    ):
        bare.add_to(scratch, "bare"), old.add_to(scratch, "old")
        for name in ("python3", *(f"python3.{minor}" for minor in range(11, 15))):
            write_script(old.home / "old" / name, "exit 1")
        for profile in (".bashrc", ".bash_profile"):
            (old.home / profile).write_text("PATH=~/old:$PATH")
        run = scratch.axiowl("node", "install", "--all")
        assert run.exit_code == 1
        assert "node bare: codex was not found" in run.stderr
        assert "node old: Python 3.11 or later was not found" in run.stderr
        assert "copying" not in run.stderr
