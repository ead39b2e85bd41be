"""The table `[plugins.remote]` of config.toml."""

from attrs import field, frozen

from axiowl.plugin import Hub, above_zero


@frozen(kw_only=True)
class Settings:
    stay_connected_seconds: float = field(default=3600, validator=above_zero)
    poll_days: float = field(default=7, validator=above_zero)
    messages_per_hour: int = field(default=600, validator=above_zero)


def settings_of(hub: Hub) -> Settings:
    return hub.plugin_settings("remote", Settings)
