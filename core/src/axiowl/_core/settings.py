"""`config.toml` under the state root."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import Attribute, Factory, field

from .convert import structure
from .errors import AxiOwlError
from .frozen import frozen
from .textfile import read_text

DAY = 24 * 3600


def above_zero(_record: object, setting: "Attribute[Any]", value: float) -> None:
    """An attrs validator for a setting. Importing attrs' own would add 5 ms to every command."""
    if value <= 0:
        raise ValueError(f"{setting.name} must be above 0")


@frozen(kw_only=True)
class Settings:
    expire_seconds: float = field(default=DAY, validator=above_zero)
    keep_days: float = field(default=30, validator=above_zero)
    provider_timeout_seconds: float = field(default=90, validator=above_zero)
    stall_notice_seconds: float = field(default=60, validator=above_zero)
    loop_sends: int = field(default=100, validator=above_zero)
    loop_repeats: int = field(default=5, validator=above_zero)
    loop_pause_seconds: float = field(default=1800, validator=above_zero)
    notify_command: tuple[str, ...] = ()
    disabled_plugins: tuple[str, ...] = ()
    plugins: Mapping[str, Any] = Factory(dict)


def load_settings(path: Path) -> Settings:
    import tomllib

    try:
        data = tomllib.loads(read_text(path, str(path), 1 << 20))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise AxiOwlError(f"{path} is not valid TOML: {error}", "bad_input") from None
    return structure(data, Settings, str(path))
