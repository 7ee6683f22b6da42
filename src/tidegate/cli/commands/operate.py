"""The commands for whoever runs a live project."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tidegate.cli.exits import exit_statuses

app = Typer()

State = Annotated[
    Path,
    Option("--state", metavar="DIR", help="The run's state folder, or the project that holds it."),
]
Target = Annotated[
    str, Argument(metavar="TARGET", help="A device, such as Fan, or one instance, such as Fan/m1.")
]
Reason = Annotated[
    str | None, Option("--reason", metavar="TEXT", help="Why. Each suppressed action records it.")
]
Length = Annotated[
    str | None, Option("--for", metavar="LENGTH", help='Lift it after a time, such as "2 hr".')
]


@app.command()
def ack(
    alarm: Annotated[str, Argument(metavar="ALARM")],
    key: Annotated[str | None, Argument(metavar="KEY", help="Its `per` value, if any.")] = None,
    state: State = Path(),
) -> None:
    """Acknowledge an alarm that is raised."""
    with exit_statuses():
        from tidegate.cli.operating import Operator

        with Operator(state) as operator:
            operator.acknowledge(alarm, key)


@app.command()
def hold(
    target: Target, reason: Reason = None, length: Length = None, state: State = Path()
) -> None:
    """Suppress every action to a target, until it is released."""
    with exit_statuses():
        from tidegate.cli.operating import Operator

        with Operator(state) as operator:
            operator.hold(operator.target(target), reason, length)


@app.command()
def release(target: Target, state: State = Path()) -> None:
    """Lift the hold on a target."""
    with exit_statuses():
        from tidegate.cli.operating import Operator

        with Operator(state) as operator:
            operator.release(target)


@app.command("stop-all")
def stop_all(reason: Reason = None, length: Length = None, state: State = Path()) -> None:
    """Suppress all actions, until resume-all. Rules and outputs go on."""
    with exit_statuses():
        from tidegate.cli.operating import EVERYTHING, Operator

        with Operator(state) as operator:
            operator.hold(EVERYTHING, reason, length)


@app.command("resume-all")
def resume_all(state: State = Path()) -> None:
    """Undo stop-all. Holds on single targets stay."""
    with exit_statuses():
        from tidegate.cli.operating import Operator

        with Operator(state) as operator:
            operator.resume()


@app.command()
def holds(state: State = Path()) -> None:
    """List the holds, and say whether all actions are stopped."""
    with exit_statuses():
        from tidegate.cli.operating import Operator

        with Operator(state) as operator:
            operator.list_holds()
