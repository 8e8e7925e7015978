"""A plugin with one tool. The model sees each tool's docstring and type hints.

Import everything at the top of a file: only what is loaded while building ends up in the plugin.
"""

from typing import Annotated

from pooka_manifest import manifest
from pooka_tools import Tools, tool

# The host looks for these two names.
__all__ = ["Metadata", "Tools"]

# Ask for capabilities here, as in `http=["https://example.com"], key_value=True`.
Metadata = manifest("{{name}}", "0.1.0", "Greets people by name")


@tool(name="{{ident}}_greet", read_only=True)
def greet(name: Annotated[str, "Who to greet."]) -> str:
    """Greets someone by name."""
    return f"Hello, {name}!"
