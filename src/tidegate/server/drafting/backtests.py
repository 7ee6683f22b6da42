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
from tidegate.tools.backtest import subjects
from tidegate.tools.backtest.page import MAX_ROWS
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
    period = subjects.period_of(trials)
    changed = (
        differences(*trials) if len(trials) > 1 else pl.DataFrame(schema={"change": pl.String})
    )
    rules = pl.concat(each.by_rule.with_columns(version=pl.lit(each.label)) for each in trials)
    busiest = subjects.subjects_of(trials)
    shown = busiest.head(subjects.MAX_PANELS).select("rule", "key").rows()
    added = int((changed["change"] == "added").sum())
    return {
        "versions": [each.label for each in trials],
        "period": period and (period[0] / SECOND, period[1] / SECOND),
        "counts": asdict(last.report.total),
        "summary": rules.with_columns(pl.col("time_in_alarm").to_physical() / SECOND).to_dicts(),
        "panels": _panels(trials, shown, *period) if period else [],
        "subjects": busiest.height,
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

    def curve(found: subjects.Curve) -> Curve:
        ends = pl.concat_list("first", "low", "high", "last")
        flat = found.points.select(
            "pixel",
            value=pl.when(pl.col("low") < pl.col("high"))
            .then(ends)
            .otherwise(pl.concat_list("last")),
        )
        flat = flat.explode("value", empty_as_null=False)
        return {
            "name": found.name,
            "limits": list(found.limits),
            "times": ((flat["pixel"] * width + start) / SECOND).to_list(),
            "values": flat["value"].to_list(),
        }

    def lane(trial: subjects.Lane) -> Lane:
        time = pl.col("time").to_physical()
        spans = trial.spans.group_by(pixel(pl.col("start")).alias("at")).agg(
            pl.min("start"), pl.max("end")
        )
        actions = trial.actions.select(
            second=time / SECOND, sent=pl.col("status") == SENT, at=pixel(time)
        ).unique(["sent", "at"], keep="first", maintain_order=True)
        return {
            "version": trial.label,
            "spans": spans.sort("start").select(pl.col("start", "end") / SECOND).rows(),
            "sent": actions.filter("sent")["second"].to_list(),
            "held": actions.filter(~pl.col("sent"))["second"].to_list(),
        }

    return [
        Panel(rule=rule, key=key, curves=list(map(curve, curves)), lanes=list(map(lane, lanes)))
        for (rule, key), curves, lanes in subjects.panels_of(trials, shown, pixel, (start, end))
    ]
