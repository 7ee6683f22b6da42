"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Format = Literal["table", "jsonl", "csv"]
Picture = Literal["text", "svg", "dot", "mermaid"]

Paths = Annotated[
    list[Path],
    Argument(metavar="PATH", help="A project's folder, such as `.`, or some of its files."),
]
Inputs = Annotated[
    list[str] | None,
    Option(
        "--input",
        "-i",
        metavar="NAME=URL",
        help="Read a stream from a broker's URL, a file, a glob, or - for standard input. "
        "Repeat a NAME to merge.",
    ),
]
Outputs = Annotated[
    list[str] | None,
    Option(
        "--output",
        "-o",
        metavar="NAME=URL",
        help="Write a stream, such as `alarms`, `actions` or `rejected`, to a file or a URL. "
        "With -, nothing else is printed.",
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
    Option(
        "--report", metavar="FILE", help="Write the counts of rows as JSON. With -, print them."
    ),
]
Profile = Annotated[
    str | None, Option("--profile", metavar="NAME", help="Apply a profile of tidegate.toml.")
]
Params = Annotated[
    list[str] | None,
    Option("--set", metavar="PARAM=VALUE", help="Give a parameter its value."),
]
Ordering = Annotated[
    Literal["time", "arrival"] | None,
    Option(
        "--order",
        help="Sort inputs by time, or take rows as they come. "
        "By default only an input with a WATERMARK is taken as it comes.",
    ),
]
StateFolder = Annotated[
    Path | None,
    Option(
        "--state",
        metavar="DIR",
        help="Where a live run keeps its journal and history. "
        "By default `run` uses .tidegate in the project, and `sql` keeps nothing.",
    ),
]
DryRun = Annotated[bool, Option("--dry-run", help="Record actions, and send none.")]
Actuate = Annotated[
    bool, Option("--actuate", help="Send actions even though files or the simulator caused them.")
]
EngineName = Annotated[
    Literal["embedded", "spark"], Option("--engine", help="What runs the program.")
]
Master = Annotated[
    str | None,
    Option(
        "--master",
        metavar="URL",
        help="Spark's master, as in spark://host:7077. By default, this machine's cores.",
    ),
]
MonitorAddress = Annotated[
    str | None,
    Option("--monitor", metavar="[HOST:]PORT", help="Serve /metrics and /health of a live run."),
]
LogForm = Annotated[
    Literal["plain", "json"], Option("--log", help="The form of all that standard error shows.")
]
