"""The plugin's log, which is the one host service that a provider adapter has too."""

from typing import Literal

from wit_world.imports import log as wit


def log(level: Literal["debug", "info", "warn", "error"], message: str) -> None:
    """Writes a line to the plugin's log. `print` goes there too."""
    wit.write(wit.Level[level.upper()], message)
