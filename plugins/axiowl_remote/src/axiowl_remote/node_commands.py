"""The `node` commands."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from axiowl import api, cli
from axiowl.cli import Json, current_hub
from axiowl.plugin import AxiOwlError, Node, structure

from . import nodes
from .ssh import remember_setting

_ID = Option("--id", metavar="ID", help="The node.", autocompletion=cli.complete_node)
Id = Annotated[str, _ID]
All = Annotated[bool, Option("--all", help="Every enabled node.")]
With = Annotated[
    list[Path] | None,
    Option("--with", metavar="PATH", help="Also ship a plugin: its wheel or its folder. Can be repeated."),
]


def node_add(
    node_id: Annotated[str, Option("--id", metavar="ID", help="Its short name, as in CHAT@ID.")],
    host: Annotated[
        str, Option("--host", metavar="HOST", help="A name, an address, or a Host in your ssh config.")
    ],
    user: Annotated[str, Option("--ssh-user", "--user", metavar="USER", help="The account there.")] = "",
    key: Annotated[str, Option(metavar="FILE", help="A private key.")] = "",
    port: Annotated[int | None, Option("--port", metavar="PORT", help="Its SSH port.")] = None,
    name: Annotated[str, Option("--name", metavar="NAME", help="A display name.")] = "",
    alias: Annotated[list[str] | None, Option(metavar="NAME", help="Another name. Can be repeated.")] = None,
    launcher: Annotated[
        str, Option(metavar="PATH", help="Its axiowl, if you installed it in an unusual place.")
    ] = "",
    as_json: Json = False,
) -> None:
    """Register a machine that ssh can reach, or change one.

    \b
    Examples:
      axiowl node add --id box --host box
      axiowl node add --id front --host 203.0.113.10 --ssh-user ubuntu --key key.pem
    """
    given = Node(
        node_id=node_id,
        host=host,
        ssh_user=user,
        ssh_key_path=key,
        port=port,
        display_name=name,
        aliases=tuple(alias or ()),
        launcher=launcher,
    )
    node = nodes.add(current_hub(), given)
    remember_setting(current_hub())
    _report("Registered", node, as_json)
    if not node.launcher:
        cli.note(f"Next: axiowl node install --id {node.node_id}")


def node_list(as_json: Json = False) -> None:
    """Show the nodes, and how each last answered."""
    known = api.list_nodes(current_hub())
    if as_json:
        cli.emit({"nodes": known})
    elif not known:
        cli.note("No node is registered. Add one with `axiowl node add`.")
    else:
        cli.table(("ID", "NAME", "HOST", "USER", "STATE", "SEEN", "VERIFIED"), map(_row, known))
        for node in known:
            if node.last_error:
                cli.note(node.last_error)


def node_enable(node_id: Id, as_json: Json = False) -> None:
    """Use a node again, and collect the mail that it has kept."""
    remember_setting(current_hub())
    _report("Enabled", nodes.set_enabled(current_hub(), node_id, True), as_json)


def node_disable(node_id: Id, as_json: Json = False) -> None:
    """Stop sending to a node and collecting from it."""
    _report("Disabled", nodes.set_enabled(current_hub(), node_id, False), as_json)


def node_remove(
    node_id: Id,
    uninstall: Annotated[bool, Option("--uninstall", help="First undo `node install` there.")] = False,
    as_json: Json = False,
) -> None:
    """Forget a node, with its chats and permissions."""
    hub = current_hub()
    node = api.get_node(hub, node_id)
    if uninstall:
        from . import install

        with cli.progress(f"Uninstalling from {node.node_id}"):
            install.uninstall(hub, node, _steps(node))
    nodes.remove(hub, node)
    _report("Removed", node, as_json)


def node_verify(node_id: Annotated[str, _ID] = "", every: All = False, as_json: Json = False) -> None:
    """Check that ssh reaches a node, then each layer there.

    \b
    Examples:
      axiowl node verify --id box
      axiowl node verify --all
    """
    from .verify import verify_each

    chosen = _chosen(node_id, every)
    remember_setting(current_hub())
    with cli.progress("Verifying") as show:
        verdicts = []
        for verdict in verify_each(current_hub(), chosen):
            verdicts.append(verdict)
            show(f"Verified {len(verdicts)} of {len(chosen)}")
    if as_json:
        cli.emit({"nodes": verdicts} if every else verdicts[0])
    for verdict in [] if as_json else verdicts:
        cli.say(
            f"Node {'verified' if verdict.verified else 'verify failed'}: {verdict.node_id} ({verdict.host})"
        )
        for line in filter(None, [*verdict.output.splitlines(), verdict.error]):
            cli.say(f"  | {line}" if line != verdict.error else line)
        cli.show_checks(verdict.checks)
    raise typer.Exit(0 if all(verdict.ok for verdict in verdicts) else 1)


def node_install(
    node_id: Annotated[str, _ID] = "",
    every: All = False,
    plugins: With = None,
    no_plugins: Annotated[
        bool, Option("--no-plugins", help="Drop the plugins that the last install shipped.")
    ] = False,
    prefix: Annotated[str, Option(metavar="FOLDER", help="Where bin/axiowl goes (default: ~/.local).")] = "",
    as_json: Json = False,
) -> None:
    """Install or upgrade AxiOwl on a node, and connect its Codex. It needs no root and no internet there.

    \b
    Examples:
      axiowl node install --id box
      axiowl node install --all --with ./my-plugin
    """
    from . import install

    if plugins and no_plugins:
        raise typer.BadParameter("give --with or --no-plugins, not both")
    chosen, shipped = _chosen(node_id, every), [] if no_plugins else plugins or None
    remember_setting(current_hub())
    with cli.progress("Installing"):
        results = install.install_each(current_hub(), chosen, shipped, prefix, _steps)
    if as_json:
        cli.emit({"nodes": results} if every else results[0])
    for result in results:
        if result.error:
            cli.note(f"axiowl: {result.error}")
        elif not as_json:
            cli.say(f"Installed {result.version} on {result.node_id}, at {result.launcher}.")
    raise typer.Exit(1 if any(result.error for result in results) else 0)


def node_payload(
    output: Annotated[Path, Option(metavar="FILE", help="The file to write.")],
    python: Annotated[str, Option(metavar="VERSION", help="The node's `python3 --version`, such as 3.12.")],
    machine: Annotated[str, Option(metavar="NAME", help="Its `uname -m`.")] = "x86_64",
    libc: Annotated[
        str, Option(metavar="NAME", help="Its C library: musl, or glibc and a version.")
    ] = "glibc-2.28",
    plugins: With = None,
    as_json: Json = False,
) -> None:
    """Write the installer to a file, to copy and run by hand.

    \b
    Example:
      axiowl node payload --output axiowl.pyz --python 3.12
      python3 axiowl.pyz      # on the node
    """
    from . import payload

    given = {"python": python, "machine": machine, "libc": libc}
    with cli.progress("Building the payload"):
        payload.build(output, structure(given, payload.Platform, "the node's platform"), plugins or ())
    if as_json:
        cli.emit({"payload": str(output)} | given)
    else:
        cli.say(f"Wrote {output}. Copy it to the node, and run `python3 {output.name}` there.")


def _chosen(node_id: str, every: bool) -> list[Node]:
    if bool(node_id) == every:
        raise typer.BadParameter("give either --id or --all")
    if node_id:
        return [api.get_node(current_hub(), node_id)]
    if enabled := [node for node in api.list_nodes(current_hub()) if node.enabled]:
        return enabled
    raise AxiOwlError("no node is enabled; add one with `axiowl node add`", "unknown_node")


def _steps(node: Node) -> Callable[[str], None]:
    return lambda step: cli.note(f"{node.node_id}: {step}")


def _row(node: Node) -> tuple[str, ...]:
    state = (
        "disabled"
        if not node.enabled
        else "failed"
        if node.last_error
        else "ok"
        if node.last_seen_at
        else "new"
    )
    host = f"{node.host}:{node.port}" if node.port else node.host
    seen, verified = cli.ago(node.last_seen_at), cli.ago(node.last_verified_at)
    return node.node_id, node.display_name, host, node.ssh_user, state, seen, verified


def _report(done: str, node: Node, as_json: bool) -> None:
    if as_json:
        cli.emit(node)
    else:
        cli.say(f"{done} node {node.node_id} ({node.host}).")
