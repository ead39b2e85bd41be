"""The Codex layers of `axiowl doctor` and `axiowl node verify`."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from attrs import evolve

from axiowl.hosts import check_mcp_server, check_state_root
from axiowl.plugin import AxiOwlError, Check, RemoteRun, structure

from . import PROVIDER, appserver, connections, packaging, saved
from .home import Home
from .packaging import PLUGIN_ID
from .program import CodexMissing, Program, find_program

_SET_UP = "axiowl setup codex --yes"


def check_here(home: Home) -> Iterator[Check]:
    try:
        program = find_program(home)
        version = program.run("--version").strip()
        yield _check_version("codex program", version, f"{version} at {program.path}")
    except CodexMissing as error:
        yield Check(name="codex program", ok=None, detail=str(error))
        return
    except AxiOwlError as error:
        yield Check(name="codex program", ok=False, detail=str(error), fix="reinstall Codex")
        return
    yield _check_daemon(home)
    try:
        count = sum(row.is_chat and row.has_history for row in saved.unarchived(home))
        yield Check(name="codex chats", ok=True, detail=f"{count} saved in {home.path}")
    except AxiOwlError as error:
        yield Check(name="codex chats", ok=False, detail=str(error))
    try:
        yield from _check_plugin(home, program)
    except AxiOwlError as error:
        yield Check(name="codex plugin", ok=False, detail=str(error), fix=_SET_UP)


def check_node(run: Callable[[Sequence[str]], RemoteRun]) -> list[Check]:
    """The node's own doctor knows its Codex best."""
    done = run(["doctor", "--json"])
    try:
        checks = structure(json.loads(done.stdout)["checks"], list[Check], "the node's report")
    except (ValueError, LookupError, TypeError, AxiOwlError):
        detail = f"`axiowl doctor` gave no report there: {done.stderr.strip()[-300:]}"
        return [Check(name="codex plugin", ok=False, detail=detail, fix="run `axiowl node install` again")]
    return [
        evolve(check, fix=check.fix and f"on the node: {check.fix}")
        for check in checks
        if check.name.startswith("codex ")
    ]


def _check_version(name: str, version: str, detail: str) -> Check:
    if not appserver.is_too_old(version):
        return Check(name=name, ok=True, detail=detail)
    needed = ".".join(map(str, appserver.OLDEST_VERSION))
    return Check(name=name, ok=False, detail=f"{detail}, but AxiOwl needs {needed}", fix=appserver.UPDATE)


def _check_daemon(home: Home) -> Check:
    try:
        with connections.daemon(home) as server:
            if server:
                return _check_version("codex daemon", server.version, f"version {server.version} answers")
    except AxiOwlError as error:
        return Check(name="codex daemon", ok=False, detail=str(error), fix="codex app-server daemon restart")
    return Check(name="codex daemon", ok=None, detail="not running; it is started when a chat is woken")


def _check_plugin(home: Home, program: Program) -> Iterator[Check]:
    plugin = packaging.installed_plugin(program) if home.path.is_dir() else None
    if not plugin or not plugin["enabled"]:
        raise AxiOwlError(
            f"{PLUGIN_ID} is {'disabled' if plugin else 'not installed'}, so chats cannot reply"
        )
    entry = packaging.installed_entry(home, plugin["version"])
    if plugin["version"] == packaging.plugin_files(home)[0]:
        yield Check(name="codex plugin", ok=True, detail=f"{PLUGIN_ID} {plugin['version']}")
    else:
        detail = f"{PLUGIN_ID} is stale: AxiOwl has been upgraded or moved, or its plugins have changed"
        yield Check(name="codex plugin", ok=False, detail=detail, fix=_SET_UP)
    root = check_state_root(PROVIDER, home.hub, Path(entry.env.get("AXIOWL_HOME", "")), _SET_UP)
    yield root
    if root.ok:
        yield check_mcp_server(PROVIDER, entry, _SET_UP)
