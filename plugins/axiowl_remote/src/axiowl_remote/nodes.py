"""Changes that the user makes to node records."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

from axiowl import api, carrier
from axiowl.plugin import AxiOwlError, Hub, Node, name_key

from . import traffic
from .ssh import check_record


def add(hub: Hub, node: Node, *, replace: bool = True) -> Node:
    """Adding a node again changes how it is reached, and keeps its mail, names and permissions."""
    if node.ssh_key_path:
        node = evolve(node, ssh_key_path=str(Path(node.ssh_key_path).expanduser().absolute()))
    for name in filter(None, (node.display_name, *node.aliases)):
        if (
            len(name) > 200
            or "@" in name
            or not name.isprintable()
            or name_key(name) in ("", "local", "coordinator")
        ):
            raise AxiOwlError(
                f"a node's name is one short line with no '@', and not 'local' or 'coordinator': {name[:80]!r}",
                "bad_input",
            )
    if name_key(node.node_id) == "coordinator":
        raise AxiOwlError("on a node, 'coordinator' means this machine; choose another id", "bad_input")
    with hub.store.transaction():
        if old := next((each for each in api.list_nodes(hub) if each.node_id == node.node_id), None):
            if not replace:
                raise AxiOwlError(
                    f"node {old.node_id} exists; only `axiowl node add` changes it", "name_taken"
                )
            same_account = (old.host, old.port, old.ssh_user) == (node.host, node.port, node.ssh_user)
            node = evolve(
                node,
                display_name=node.display_name or old.display_name,
                aliases=node.aliases or old.aliases,
                launcher=node.launcher or old.launcher,
                enabled=old.enabled,
                last_seen_at=old.last_seen_at if same_account else 0,
                last_verified_at=old.last_verified_at if same_account else 0,
            )
        api.save_node(hub, node)
        check_record(node)
    return node


def set_enabled(hub: Hub, name: str, enabled: bool) -> Node:
    """Enabling also collects whatever the node has kept, however long ago polling ended."""
    node = api.update_node(hub, name, enabled=enabled)
    if enabled:
        traffic.note(hub, node.node_id)
        carrier.start_courier(hub)
    return node


def note_install(hub: Hub, node: Node, launcher: str, plugins: Sequence[Path]) -> None:
    with hub.store.transaction():
        api.update_node(hub, node.node_id, launcher=launcher, last_seen_at=time.time(), last_error="")
        hub.remember(f"remote.installed.{node.node_id}", str(time.time()))
        paths = [str(path.absolute()) for path in plugins]
        hub.remember(f"remote.plugins.{node.node_id}", json.dumps(paths) if paths else None)


def shipped_plugins(hub: Hub, node: Node) -> list[Path]:
    """Those of the node's last install, which an upgrade must not drop unasked."""
    plugins = [Path(path) for path in json.loads(hub.recall(f"remote.plugins.{node.node_id}") or "[]")]
    for path in plugins:
        if not path.exists():
            raise AxiOwlError(
                f"node {node.node_id} was installed with the plugin {path}, which is gone; name each plugin "
                "that it should have with --with, or give --no-plugins",
                "bad_input",
            )
    return plugins


def installed_at(hub: Hub, node: Node) -> str | None:
    return hub.recall(f"remote.installed.{node.node_id}")


def remove(hub: Hub, node: Node) -> None:
    with hub.store.transaction():
        carrier.hurry_node(hub, node.node_id)
        api.remove_node(hub, node.node_id)
        traffic.forget(hub, node.node_id)
        hub.remember(f"remote.plugins.{node.node_id}", None)
