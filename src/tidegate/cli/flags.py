"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Format = Literal["table", "jsonl", "csv"]
Picture = Literal["text", "svg", "dot", "mermaid"]

Paths = Annotated[
    list[Path], Argument(metavar="PATH...", help="A project's folder, or .sql and .py files.")
]
Inputs = Annotated[
    list[str] | None,
    Option(
        "--input",
        "-i",
        metavar="NAME=URL",
        help="Read a stream from a file, a glob, or - for standard input. Repeat a NAME to merge.",
    ),
]
Outputs = Annotated[
    list[str] | None,
    Option(
        "--output",
        "-o",
        metavar="NAME=URL",
        help="Write a stream, `rejected` or `late` to a file. With -, nothing else is printed.",
    ),
]
Times = Annotated[
    list[str] | None,
    Option(
        "--time",
        metavar="[NAME.]COLUMN",
        help="The time column, where an input has no WATERMARK and not exactly one timestamp.",
    ),
]
Printing = Annotated[
    Format | None,
    Option(
        "--format", help="How to print. By default a table on a terminal, JSON lines in a pipe."
    ),
]
ReportFile = Annotated[
    Path | None,
    Option("--report", metavar="FILE", help="Write the count of each input's rows, as JSON."),
]
Profile = Annotated[
    str | None, Option("--profile", metavar="NAME", help="Apply a profile of tidegate.toml.")
]
Params = Annotated[
    list[str] | None,
    Option("--set", metavar="PARAM=VALUE", help="Give a value to a name that queries use."),
]
Ordering = Annotated[
    Literal["time", "arrival"] | None,
    Option(
        "--order",
        help="Sort inputs by time, or take rows as they come. "
        "By default only an input with a WATERMARK is taken as it comes.",
    ),
]
EngineName = Annotated[Literal["embedded"], Option("--engine", help="What runs the program.")]
