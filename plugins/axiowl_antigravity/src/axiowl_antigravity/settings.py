"""The table `[plugins.antigravity]` of config.toml."""

from attrs import field, frozen

from axiowl.plugin import Hub, above_zero

from . import PROVIDER


@frozen(kw_only=True)
class Settings:
    timeout_seconds: float = field(default=30, validator=above_zero)
    """For `agentapi` or `agy` to answer, and for a message that they took to show in its chat."""
    read_history: bool = True

    @classmethod
    def of(cls, hub: Hub) -> "Settings":
        return hub.plugin_settings(PROVIDER, cls)
