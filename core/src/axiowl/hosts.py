"""What each edge's set-up and `doctor` do with the agent program that hosts its chats."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from ._core.errors import AxiOwlError
from ._core.extensions import Check
from ._core.hub import Hub
from ._core.mcp_entry import McpEntry, probe_mcp
from ._core.programs import command_line
from ._core.system import NO_WINDOW
from ._core.textfile import replace_file

__all__ = ["check_mcp_server", "check_state_root", "replace_file", "run_program", "write_files"]


def run_program(
    argv: Sequence[str],
    env: Mapping[str, str],
    *,
    cwd: Path | None = None,
    timeout: float = 60,
    code: str = "program_failed",
) -> str:
    """Run a command to its end, and return what it printed. Raises `AxiOwlError` with `code` if it fails."""
    try:
        done = subprocess.run(
            command_line(argv),
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            creationflags=NO_WINDOW,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise AxiOwlError(f"{argv[0]} did not run: {error}", code) from None
    if done.returncode:
        lines = (line for line in done.stderr.splitlines() if not line.startswith("WARNING"))
        said = " ".join(" ".join(lines).split() or done.stdout.split())[-400:]
        command = " ".join([Path(argv[0]).stem, *argv[1:4]])
        raise AxiOwlError(f"`{command}` failed: {said or f'exit code {done.returncode}'}", code)
    return done.stdout


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    """Write texts by their paths under `folder`, in order, with the same bytes on every system."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def check_mcp_server(host: str, entry: McpEntry, fix: str) -> Check:
    """Whether the server starts as `entry` says, and can send."""
    name = f"{host} MCP server"
    try:
        tools = probe_mcp(entry)
    except AxiOwlError as error:
        return Check(name=name, ok=False, detail=str(error), fix=fix)
    return Check(name=name, ok=True, detail=f"lists axiowl_send_message among {len(tools)} tools")


def check_state_root(host: str, hub: Hub, root: Path, fix: str) -> Check:
    """Whether `root`, which the host's chats were set up with, is this command's state root."""
    name = f"{host} state root"
    if root.resolve() == hub.root.resolve():
        return Check(name=name, ok=True, detail=str(root))
    detail = f"its chats use {root}, but this command uses {hub.root}"
    return Check(name=name, ok=False, detail=detail, fix=fix)
