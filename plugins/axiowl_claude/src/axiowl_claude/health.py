"""`axiowl doctor`'s checks, from the program to each open chat's inbox."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from axiowl.hosts import check_mcp_server, check_state_root
from axiowl.plugin import AxiOwlError, Check, Hub, mcp_entry
from axiowl.reading import read_object, version_in

from . import PROVIDER, install, sessions
from .home import Home, find_program, table

OLDEST = (2, 1, 248)
"""From this version on, messaging does not depend on a feature flag fetched from Anthropic."""
_SET_UP = "run `axiowl setup claude`"


def checks(hub: Hub) -> Iterator[Check]:
    home = Home.of(hub)
    try:
        program = find_program(hub)
    except AxiOwlError:
        yield Check(name="claude program", ok=None, detail="Claude Code is not installed")
        return

    def layer(name: str, look: Callable[[Hub, Home], str], fix: str) -> Check:
        try:
            return Check(name=f"claude {name}", ok=True, detail=look(hub, home))
        except AxiOwlError as error:
            return Check(name=f"claude {name}", ok=False, detail=str(error), fix=fix)

    yield layer("program", _program, "run `claude update`")
    yield _server(hub, home)
    yield _state_root(hub, home)
    yield layer("tool approval", _rules, _SET_UP)
    yield layer("inboxes", _inboxes, "restart those chats, without --bare")
    if sys.platform == "win32":
        yield Check(
            name="claude delivery", ok=None, detail=f"{program} can send, but can receive only in WSL"
        )
    if (inbound := read_object(home.settings_file).get("crossSessionInbound")) in ("hold", "refuse"):
        yield Check(
            name="claude inbound rule",
            ok=None,
            detail=f"crossSessionInbound is {inbound!r} in {home.settings_file}, and AxiOwl obeys it",
        )


def _program(hub: Hub, home: Home) -> str:
    said = install.run_claude(hub, home, "--version").strip()
    if version_in(said) < OLDEST:
        raise AxiOwlError(f"{said} is older than {'.'.join(map(str, OLDEST))}")
    return f"{said} at {find_program(hub)}"


def _server(hub: Hub, home: Home) -> Check:
    registered, wanted = install.registered_server(home), install.wanted_server(hub)
    if not registered:
        fault = f"it is not in {home.state_file}"
    elif any(registered.get(key) != wanted[key] for key in ("command", "args")):
        fault = f"its entry in {home.state_file} is stale: it runs {registered.get('command')}"
    else:
        return check_mcp_server(PROVIDER, mcp_entry(hub, host=PROVIDER, provider=PROVIDER), _SET_UP)
    return Check(name="claude MCP server", ok=False, detail=fault, fix=_SET_UP)


def _state_root(hub: Hub, home: Home) -> Check:
    root = table(install.registered_server(home), "env").get("AXIOWL_HOME", hub.root)
    fix = f"{_SET_UP} with the AXIOWL_HOME that you want, then restart open chats"
    return check_state_root(PROVIDER, hub, Path(str(root)), fix)


def _rules(hub: Hub, home: Home) -> str:
    if rules := install.missing_rules(hub, home):
        tools = ", ".join(rule.removeprefix(install.RULE_PREFIX) for rule in rules)
        raise AxiOwlError(f"open chats will ask before they use, and woken chats cannot use: {tools}")
    return "sending and the read-only tools run without a prompt"


def _inboxes(hub: Hub, home: Home) -> str:
    running = sessions.running(home).values()
    deaf = [session.name or session.id for session in running if not session.listens()]
    if deaf and sys.platform != "win32":
        raise AxiOwlError(f"open, but cannot be reached: {', '.join(deaf)}")
    return f"{len(running)} open"
