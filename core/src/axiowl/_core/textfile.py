import os
from pathlib import Path
from typing import BinaryIO

from .errors import AxiOwlError


def read_text(source: Path | BinaryIO, what: str, limit: int) -> str:
    """A user's file or stream as text: UTF-8, unless it starts with a byte order mark. Line ends stay."""
    import webencodings

    try:
        if isinstance(source, Path):
            with source.open("rb") as file:
                data = file.read(limit + 1)
        else:
            data = source.read(limit + 1)
    except OSError as error:
        raise AxiOwlError(f"cannot read {what}: {error.strerror}", "bad_input") from None
    if len(data) > limit:
        raise AxiOwlError(f"{what} is too large: over {limit:,} bytes", "too_large")
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise AxiOwlError(f"{what} is not UTF-8 at line {line}; save it as UTF-8", "bad_input") from None
    return text


def replace_file(path: Path, data: bytes, mode: int = 0o600) -> None:
    """In one step, so that a reader sees the old file or the new one."""
    draft = path.with_name(f"{path.name}.{os.urandom(6).hex()}.axiowl")
    try:
        draft.touch(0o600)
        draft.write_bytes(data)
        draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
