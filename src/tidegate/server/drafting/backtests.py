"""What a draft would have done over the past, beside the running version, as numbers to plot."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict

import polars as pl
from typing_extensions import TypedDict

from tidegate.catalog.built_in import ACTIONS_SCHEMA
from tidegate.diagnostics import ProgramError, mistake
from tidegate.plan.windows import SECOND
from tidegate.server.running.deployer import Deployer
from tidegate.server.shapes import Row, rows_of
from tidegate.server.workspace import Texts, Workspace, is_empty
from tidegate.tools.backtest.page import MAX_PANELS, MAX_ROWS, subjects_of
from tidegate.tools.backtest.trial import SENT, Trial, differences
from tidegate.tools.backtest.versions import Backtest

_PIXELS = 600


class Curve(TypedDict):
    name: str
    limits: list[float]
    times: list[float]
    values: list[float]


class Lane(TypedDict):
    """Times are in seconds since 1970. Those that would share a pixel are given once."""

    version: str
    spans: list[tuple[float, float]]
    sent: list[float]
    held: list[float]


class Panel(TypedDict):
    rule: str
    key: str | None
    curves: list[Curve]
    lanes: list[Lane]


class Outcome(TypedDict):
    versions: list[str]
    period: tuple[float, float] | None
    counts: dict[str, int]
    summary: list[Row]
    panels: list[Panel]
    subjects: int
    actions: list[Row]
    differences: list[Row]
    added: int
    removed: int


def backtest(
    workspace: Workspace,
    deployer: Deployer,
    texts: Texts,
    period: tuple[str | None, str | None],
    params: Mapping[str, object],
    inputs: Mapping[str, str],
) -> Outcome:
    """`params` are for the draft alone. `inputs` are files in the place of history."""
    if is_empty(texts):
        raise mistake("no-rules", "the project has no program yet")
    test = Backtest((), workspace.options, {}, None, *period, plots=True)
    files = [(name, str(workspace.root / path)) for name, path in inputs.items()]
    with ExitStack() as opened:

        def trial(label: str, own: Texts, values: Mapping[str, object]) -> Trial:
            options = {"params": {**workspace.options.params, **values}, "state_chosen": False}
            with workspace.standing(own):
                project = workspace.servable(state=deployer.folder.path, **options)
                opened.callback(project.python.unload)
                found = test.trial(label, {}, project.with_inputs(files))
            opened.callback(found.values.close)
            return found

        trials = [trial("draft", texts, params)]
        if not is_empty(deployer.texts) and (params or texts != deployer.texts):
            try:
                trials.insert(0, trial("running", deployer.texts, {}))
            except ProgramError as error:
                if error.diagnostics[0].code != "no-rules":
                    raise
        return _outcome(trials)


def _outcome(trials: Sequence[Trial]) -> Outcome:
    last, zone = trials[-1], trials[-1].program.zone
    periods = [each.period for each in trials if each.period]
    start, end = min((p[0] for p in periods), default=0), max((p[1] for p in periods), default=0)
    changed = (
        differences(*trials) if len(trials) > 1 else pl.DataFrame(schema={"change": pl.String})
    )
    rules = pl.concat(each.by_rule.with_columns(version=pl.lit(each.label)) for each in trials)
    subjects = subjects_of(trials)
    shown = subjects.head(MAX_PANELS).select("rule", "key").rows()
    added = int((changed["change"] == "added").sum())
    return {
        "versions": [each.label for each in trials],
        "period": (start / SECOND, end / SECOND) if periods else None,
        "counts": asdict(last.report.total),
        "summary": rules.with_columns(pl.col("time_in_alarm").to_physical() / SECOND).to_dicts(),
        "panels": _panels(trials, shown, start, end) if periods else [],
        "subjects": subjects.height,
        "actions": rows_of(last.actions.head(MAX_ROWS), zone, ACTIONS_SCHEMA),
        "differences": rows_of(changed.head(MAX_ROWS), zone, ACTIONS_SCHEMA),
        "added": added,
        "removed": changed.height - added,
    }


def _panels(
    trials: Sequence[Trial], shown: Sequence[tuple[str, str | None]], start: int, end: int
) -> list[Panel]:
    width = max(end - start, 1) / _PIXELS

    def pixel(instant: pl.Expr) -> pl.Expr:
        return ((instant - start) / width).round().cast(pl.Int64)

    def curve(rule: str, name: str, points: pl.DataFrame) -> Curve:
        ends = pl.concat_list("first", "low", "high", "last")
        flat = points.select(
            "pixel",
            value=pl.when(pl.col("low") < pl.col("high"))
            .then(ends)
            .otherwise(pl.concat_list("last")),
        )
        flat = flat.explode("value", empty_as_null=False)
        return {
            "name": name,
            "limits": sorted({x for each in trials for x in each.values.limits(rule, name)}),
            "times": ((flat["pixel"] * width + start) / SECOND).to_list(),
            "values": flat["value"].to_list(),
        }

    def lane(trial: Trial, own: pl.Expr) -> Lane:
        time = pl.col("time").to_physical()
        spans = (
            trial.spans.filter(own)
            .group_by(pixel(pl.col("start")).alias("at"))
            .agg(pl.min("start"), pl.max("end"))
        )
        actions = (
            trial.actions.filter(own)
            .select(second=time / SECOND, sent=pl.col("status") == SENT, at=pixel(time))
            .unique(["sent", "at"], keep="first", maintain_order=True)
        )
        return {
            "version": trial.label,
            "spans": spans.sort("start").select(pl.col("start", "end") / SECOND).rows(),
            "sent": actions.filter("sent")["second"].to_list(),
            "held": actions.filter(~pl.col("sent"))["second"].to_list(),
        }

    points, panels = trials[-1].values.points(shown, pixel, (start, end)), []
    for rule, key in shown:
        own = (pl.col("rule") == rule) & pl.col("key").eq_missing(pl.lit(key, pl.String))
        curves = [curve(rule, *each) for each in points.get((rule, key), {}).items()]
        panels.append(
            Panel(rule=rule, key=key, curves=curves, lanes=[lane(t, own) for t in trials])
        )
    return panels
