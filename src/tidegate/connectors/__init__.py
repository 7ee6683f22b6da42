"""Where rows come from and go to, by URL scheme. Importing this package imports no Polars."""

from tidegate.connectors.interface import Connector, Reader, Writer
from tidegate.connectors.registry import open_input, open_output
from tidegate.connectors.settings import InputSettings, OutputSettings
from tidegate.formats.chunks import Chunk, SchemaWidened

__all__ = [
    "Chunk",
    "Connector",
    "InputSettings",
    "OutputSettings",
    "Reader",
    "SchemaWidened",
    "Writer",
    "open_input",
    "open_output",
]
