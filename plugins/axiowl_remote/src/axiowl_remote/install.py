"""Installing on a node: look it over with OpenSSH, then copy the payload and run it with fabric."""

import base64
import hashlib
import json
import re
import secrets
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import fabric
import paramiko
from attrs import frozen

from axiowl import relay
from axiowl.plugin import NO_WINDOW, AxiOwlError, Hub, Node, RemoteRun, structure

from .nodes import note_install, shipped_plugins
from .payload import Platform, build, installer_source
from .ssh import CONNECT_SECONDS, SSH_FAILED, Ssh, Tail, in_sh

Progress = Callable[[str], None]

_AT_ONCE = 8

# Sets $py. The last resort is the login shell's, which may come from pyenv or conda.
_FIND_PYTHON = (
    'PATH="$PATH:$HOME/.local/bin"; '
    'fits() { py=$1; "$py" -c "import sys; sys.exit(sys.version_info < (3, 11))" </dev/null 2>/dev/null; }; '
    "fits python3 || fits python3.14 || fits python3.13 || fits python3.12 || fits python3.11 || "
    'fits "$("$SHELL" -l -i -c "command -v python3" </dev/null 2>/dev/null | tail -n 1)" || '
    '{ echo; echo "axiowl error: Python 3.11 or later was not found: install it on the node"; exit 1; }'
)


@frozen(kw_only=True)
class Probe:
    platform: Platform
    host_key: tuple[str, str] | None
    """The type and fingerprint of the key that OpenSSH has just checked."""


@frozen(kw_only=True)
class Installed:
    node_id: str = ""
    launcher: str = ""
    version: str = ""
    state_root: str = ""
    error_code: str = ""
    error: str = ""


def install_each(
    hub: Hub,
    nodes: Sequence[Node],
    plugins: Sequence[Path] | None,
    prefix: str,
    progress_of: Callable[[Node], Progress],
) -> list[Installed]:
    """Several at once, sharing payloads where they can. A node that fails stops no other.

    If `plugins` is None, each node gets those that it got last time.
    """
    payloads: dict[tuple[object, ...], Path] = {}
    building = threading.Lock()

    def install_one(node: Node) -> Installed:
        progress = progress_of(node)
        try:
            shipped = shipped_plugins(hub, node) if plugins is None else plugins
            if shipped and plugins is None:
                progress(f"with the plugins of its last install: {', '.join(map(str, shipped))}")
            ssh = Ssh.to(hub, node)
            progress("looking for Python and Codex")
            found = probe(ssh, prefix)
            contents = (found.platform, *shipped)
            with building:
                if contents not in payloads:
                    progress(
                        f"building the payload for Python {found.platform.python} on {found.platform.machine}"
                    )
                    build(path := Path(scratch, f"{len(payloads)}.pyz"), found.platform, shipped)
                    payloads[contents] = path
            done = install(ssh, found, payloads[contents], prefix, progress)
            note_install(hub, node, done.launcher, shipped)
        except AxiOwlError as error:
            return Installed(node_id=node.node_id, error_code=error.code, error=str(error))
        return done

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(install_one, nodes))


class Report:
    """Picks the installer's lines out of a node's output as it comes. fabric writes to it as to a file."""

    def __init__(self, node: Node, progress: Progress) -> None:
        self._node, self._progress = node, progress
        self._pending = self._errors = ""
        self._done: str | None = None

    def write(self, text: str) -> None:
        *lines, rest = (self._pending + text).split("\n")
        self._pending = rest[:4096]
        for found in filter(None, (re.match(r"axiowl (step|note|error|done): (.*)", line) for line in lines)):
            if found[1] == "error":
                self._errors = f"{self._errors} {found[2]}"[:2000]
            elif found[1] == "done":
                self._done = found[2]
            else:
                self._progress(found[2])

    def flush(self) -> None:
        pass

    def result(self, stderr: str) -> object:
        try:
            return json.loads(self._done or "")
        except ValueError:
            cause = self._errors.strip() or f"the installer did not finish: {stderr.strip()[-500:]}"
            raise AxiOwlError(f"node {self._node.node_id}: {cause}", "install_failed") from None


def probe(ssh: Ssh, prefix: str) -> Probe:
    """Check that the node has Python and Codex, before anything is built or copied."""
    with tempfile.TemporaryDirectory() as scratch:
        # In a file of its own, ssh's account of the host key cannot be forged by the node's output.
        log = Path(scratch, "ssh.log")
        log.touch()
        run = _run_installer(ssh, ["probe", *_prefix_flag(ssh.node, prefix)], "-v", "-E", str(log))
        account = log.read_text(encoding="utf-8", errors="replace")
    complaints = re.sub(r"(?m)^(debug\d|OpenSSH_).*\n", "", account)
    found = _result(ssh, run, complaints, lambda line: None)
    key = re.search(r"(?m)^debug1: Server host (?:key|certificate): (\S+) (SHA256:[\w+/]+)", account)
    return Probe(
        platform=structure(found, Platform, f"node {ssh.node.node_id}'s platform"),
        host_key=(key[1].removesuffix("-cert-v01@openssh.com"), key[2]) if key else None,
    )


def uninstall(hub: Hub, node: Node, progress: Progress) -> None:
    ssh = Ssh.to(hub, node)
    _result(ssh, _run_installer(ssh, ["uninstall", *_prefix_flag(ssh.node, "")]), "", progress)


def _run_installer(ssh: Ssh, arguments: list[str], *flags: str) -> RemoteRun:
    command = in_sh(f'{_FIND_PYTHON}; exec "$py" -I - {shlex.join(arguments)}')
    return ssh.run(command, *flags, stdin=installer_source().encode(), timeout=180)


def _result(ssh: Ssh, run: RemoteRun, complaints: str, progress: Progress) -> object:
    if run.exit_code == SSH_FAILED:
        raise ssh.failure(run.exit_code, run.stderr + complaints)
    report = Report(ssh.node, progress)
    report.write(run.stdout)
    return report.result(run.stderr)


def _prefix_flag(node: Node, prefix: str) -> list[str]:
    prefix = prefix or (node.launcher and str(PurePosixPath(node.launcher).parent.parent))
    return [f"--prefix={prefix}"] if prefix else []


def install(ssh: Ssh, found: Probe, payload: Path, prefix: str, progress: Progress) -> Installed:
    copy = f".axiowl-payload-{secrets.token_hex(8)}.pyz"
    flags = shlex.join(_prefix_flag(ssh.node, prefix))
    script = f'trap "rm -f {copy}" EXIT; {_FIND_PYTHON}; "$py" -I {copy} {flags}'
    report = Report(ssh.node, progress)
    progress(f"copying {payload.stat().st_size / 1e6:.0f} MB")
    try:
        with _fabric_connection(ssh, found) as connection:
            connection.put(str(payload), copy, preserve_mode=False)
            run = connection.run(in_sh(script), in_stream=False, out_stream=report, hide="stderr", warn=True)
            stderr = run.stderr
    except NotForFabric as reason:
        progress(f"copying with ssh, since fabric cannot: {reason}")
        stderr = _pipe_through_ssh(ssh, in_sh(f"cat > {copy} || exit; {script}"), payload, report)
    told = structure(report.result(stderr), Installed, f"node {ssh.node.node_id}'s installer")
    return Installed(
        node_id=ssh.node.node_id,
        launcher=relay.tame(told.launcher, 1000),
        version=relay.tame(told.version),
        state_root=relay.tame(told.state_root, 1000),
    )


def _pipe_through_ssh(ssh: Ssh, command: str, payload: Path, report: Report) -> str:
    with payload.open("rb") as file, ssh.start(command, stdin=file) as child:
        assert child.stdout
        errors = Tail(child)
        while line := child.stdout.readline(4096):
            report.write(line.decode(errors="replace"))
        stderr = errors.text()
    if child.returncode == SSH_FAILED:
        raise ssh.failure(child.returncode, stderr)
    return stderr


class NotForFabric(Exception):
    """fabric cannot use this route, login or SFTP server. OpenSSH has shown that it can."""


class PinnedKey(paramiko.MissingHostKeyPolicy):
    """paramiko misreads revoked keys, wildcards and authorities, so it gets OpenSSH's verdict instead."""

    def __init__(self, fingerprint: str) -> None:
        self._fingerprint = fingerprint

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        digest = base64.b64encode(hashlib.sha256(key.asbytes()).digest()).decode().rstrip("=")
        if f"SHA256:{digest}" != self._fingerprint:
            raise AxiOwlError(
                f"{hostname} showed a host key that ssh had not checked; run `axiowl node verify`",
                "host_key_changed",
            )


@contextmanager
def _fabric_connection(ssh: Ssh, found: Probe) -> Iterator[Any]:
    settings = _ssh_settings(ssh)
    if {*settings.get("proxyjump", ()), *settings.get("proxycommand", ())} - {"none"}:
        raise NotForFabric("the route has a jump host or proxy")
    if not found.host_key:
        raise NotForFabric("ssh did not show the host key")
    key_type, fingerprint = found.host_key
    same_key = ("rsa-sha2-512", "rsa-sha2-256") if key_type == "ssh-rsa" else (key_type,)
    others = [name for name in paramiko.Transport._preferred_keys if name not in same_key]  # type: ignore[attr-defined]
    keys = [Path(name).expanduser() for name in settings.get("identityfile", ())]
    connection = fabric.Connection(
        settings["hostname"][0],
        user=settings["user"][0],
        port=int(settings["port"][0]),
        config=fabric.Config(ssh_config=paramiko.SSHConfig(), lazy=True),
        connect_timeout=CONNECT_SECONDS,
        connect_kwargs={
            "key_filename": [str(key) for key in keys if key.is_file()],
            "look_for_keys": False,
            "disabled_algorithms": {"keys": others + [f"{name}-cert-v01@openssh.com" for name in same_key]},
        },
    )
    connection.client.set_missing_host_key_policy(PinnedKey(fingerprint))
    with connection:
        try:
            connection.open()
            connection.transport.set_keepalive(15)
            connection.sftp()  # Any output from the node's shell profile breaks SFTP.
        except (paramiko.SSHException, paramiko.SFTPError, OSError, EOFError, ValueError) as error:
            raise NotForFabric(str(error) or type(error).__name__) from error
        try:
            yield connection
        except (paramiko.SSHException, OSError, EOFError) as error:
            raise AxiOwlError(
                f"node {ssh.node.node_id}: the copy failed ({error}); check its free space, and try again",
                "install_failed",
            ) from error


def _ssh_settings(ssh: Ssh) -> dict[str, list[str]]:
    """What OpenSSH makes of the user's config. fabric's own reader ignores Include, among much else."""
    printed = subprocess.run(
        ssh.arguments("-G"),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=ssh.env,
        creationflags=NO_WINDOW,
    ).stdout.decode(errors="replace")
    settings: dict[str, list[str]] = {}
    for name, _, value in (line.partition(" ") for line in printed.splitlines()):
        settings.setdefault(name, []).append(value)
    return settings
