"""Help with a program that is being written. Only training changes a file."""

from typing import Any

from fastapi import APIRouter
from pydantic import Field

from tidegate.project.flows.catalogue import catalogue
from tidegate.server.drafting import backtests, completion, graph, sandbox, training, windows
from tidegate.server.drafting.drafts import Checked
from tidegate.server.drafting.previews import Sampled
from tidegate.server.served import Here
from tidegate.server.shapes import MAX_ROWS, Body, Draft, Row, Table
from tidegate.server.workspace import is_empty, kind_of

router = APIRouter(prefix="/api", tags=["authoring"])


class Place(Draft):
    path: str
    offset: int = Field(ge=0, description="In UTF-16 units.")


class Drawing(Draft):
    path: str | None = Field(
        default=None, description="Give only this file's parts and their neighbours."
    )


class Sampling(Body):
    url: str = Field(min_length=1, max_length=2_000)
    settings: dict[str, Any] = Field(default_factory=dict, description="As an input takes them.")
    limit: int = Field(default=20, ge=1, le=MAX_ROWS)
    seconds: float = Field(
        default=10, gt=0, le=60, description="How long to wait for a first message."
    )


class Previewing(Draft):
    stream: str = Field(description="A stream, a rule, a sink or a flow's node.")
    limit: int = Field(default=50, ge=1, le=MAX_ROWS)


class Injection(Draft):
    stream: str = Field(description="An input.")
    rows: list[Row] = Field(min_length=1, max_length=1_000)
    wait: float = Field(default=0, ge=0, le=86_400, description="The seconds that then pass.")


class Windowing(Body):
    window: str = Field(max_length=2_000, examples=["[RANGE 4 s SYNC 2 s]"])
    rows: list[windows.Sample] | None = Field(default=None, max_length=windows.MAX_SAMPLES)


class Backtesting(Draft):
    since: str | None = Field(default=None, examples=["2024-03-01 18:30"])
    until: str | None = None
    params: dict[str, bool | int | float | str] = Field(default_factory=dict)
    inputs: dict[str, str] = Field(
        default_factory=dict, description="For a stream, a file to read in the place of history."
    )


class Training(Body):
    since: str | None = Field(default=None, description="Use history from this time.")
    until: str | None = None


@router.get("/catalogue")
def list_node_types() -> dict[str, Any]:
    """List the nodes that a flow may have, each with the JSON Schema of its settings."""
    return catalogue()


@router.post("/check")
def check(served: Here, body: Draft | None = None) -> Checked:
    """Give every mistake, and the columns of each stream. It connects to nothing."""
    return served.drafts.check(served.drafts.texts(body or Draft()))


@router.post("/complete")
def complete(body: Place, served: Here) -> completion.Completion:
    text, is_design = served.drafts.texts(body).get(body.path, ""), kind_of(body.path) == "design"
    return completion.complete(text, body.offset, served.drafts.catalog(), design=is_design)


@router.post("/graph")
def draw(body: Drawing, served: Here) -> graph.Graph:
    if is_empty(texts := served.drafts.texts(body)):
        return {"nodes": [], "edges": []}
    with served.workspace.compiled(texts, partial=True) as (project, program):
        return graph.graph_of(project, program, served.workspace.root, body.path)


@router.post("/sample")
def sample(body: Sampling, served: Here) -> Sampled:
    """Look at a topic or a file, and infer its columns."""
    return served.previews.sample(body.url, body.settings, body.limit, body.seconds)


@router.post("/preview")
def preview(body: Previewing, served: Here) -> Table:
    """Compute a stream from the start of its files, and the latest rows of its live inputs."""
    texts = served.drafts.needed_for(body.stream, served.drafts.texts(body))
    return served.previews.rows(texts, body.stream, body.limit)


@router.post("/inject")
def inject(body: Injection, served: Here) -> sandbox.Injected:
    """Give test rows to a copy of the program. No device, output or history is touched."""
    texts = served.drafts.texts(body)
    return sandbox.inject(served.workspace, texts, body.stream, body.rows, body.wait)


@router.post("/window")
def picture_window(body: Windowing) -> windows.Picture:
    """Say which sample rows each report of a bracket window covers."""
    return windows.picture_of(body.window, body.rows)


@router.post("/backtest")
def backtest(served: Here, body: Backtesting | None = None) -> backtests.Outcome:
    """Run the rules over the past, and compare them with those that run. Nothing is sent."""
    body = body or Backtesting()
    texts, period = served.drafts.texts(body), (body.since, body.until)
    workspace, deployer = served.workspace, served.deployer
    return backtests.backtest(workspace, deployer, texts, period, body.params, body.inputs)


@router.post("/train")
def train(served: Here, body: Training | None = None) -> training.Trained:
    """Train the models of the saved files, on their files or on history, and save them."""
    body = body or Training()
    return training.train(served.workspace, served.deployer.folder.path, body.since, body.until)
