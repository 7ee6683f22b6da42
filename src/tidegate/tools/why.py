"""Why an action was taken or an alarm raised, from a state folder alone or a run's own rows."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from tidegate.catalog.built_in import ACTIONS, ALARMS
from tidegate.diagnostics import did_you_mean, mistake
from tidegate.formats.rendering import as_text
from tidegate.optimizer.explain.sql import sql
from tidegate.project.texts import mentions
from tidegate.runtime.history.description import Description
from tidegate.runtime.history.past import Narrowing, StoredPast
from tidegate.runtime.history.programs import params_of
from tidegate.storage.folder import StateFolder
from tidegate.storage.history.columns import POSITION, SKIPPED

Facts = dict[str, Any]

_IN_A_HINT = 5
_LISTING = 'tidegate history "SELECT * FROM actions" lists the ids; name an alarm as ALARM/KEY'


def explain(subject: str, folder: StateFolder) -> Facts:
    """`subject` is an action's id or the start of one, or else ALARM/KEY or ALARM."""
    past = StoredPast(folder, [ACTIONS, ALARMS])
    programs = past.programs
    return _explained(subject, _Inquiry(past.stored, programs.newest_first(), programs.in_force))


def explain_from(subject: str, streams: Mapping[str, pl.DataFrame], program: Description) -> Facts:
    """Explain from the `actions` and `alarms` of a run that keeps no history."""
    own = {POSITION: pl.lit(0), SKIPPED: pl.lit(None)}

    def stored(stream: str, narrow: Narrowing) -> list[pl.DataFrame]:
        return [narrow(streams[stream].lazy().with_columns(**own)).collect()]

    return _explained(subject, _Inquiry(stored, [program], lambda _: program))


def _explained(subject: str, inquiry: "_Inquiry") -> Facts:
    name, has_key, key = subject.partition("/")
    alarms = {
        alarm.casefold(): alarm
        for program in reversed(inquiry.programs)
        for alarm, rule in program["rules"].items()
        if rule["kind"] == "alarm"
    }
    if name.casefold() in alarms:
        return inquiry.alarm(alarms[name.casefold()], key if has_key else None)
    if subject and (facts := inquiry.action(subject.lower())):
        return facts
    hint = did_you_mean(name, alarms.values()) or _LISTING
    raise mistake("unknown-id", f"history has no action or alarm `{subject}`", hint=hint)


@dataclass
class _Inquiry:
    stored: Callable[[str, Narrowing], Iterable[pl.DataFrame]]
    programs: Sequence[Description]
    """The newest first."""
    in_force: Callable[[int], Description | None]

    def action(self, prefix: str) -> Facts | None:
        is_meant = pl.col("id").str.starts_with(prefix)
        found = self.stored(ACTIONS, lambda rows: rows.select("id").filter(is_meant).unique())
        ids: set[str] = set()
        for rows in found:
            if len(ids := ids.union(rows["id"])) > 1:
                hint = f"give more of it: {', '.join(sorted(ids)[:_IN_A_HINT])}"
                raise mistake("ambiguous", f"several actions start with `{prefix}`", hint=hint)
        if not ids:
            return None
        rows = self._rows(ACTIONS, pl.col("id") == ids.pop())
        first = rows.row(0, named=True)
        return {
            "subject": "action",
            **{name: first[name] for name in ("id", "target", "action")},
            "args": _parsed(first["args"]),
            **{name: first[name] for name in ("kind", "key")},
            "rule": self._rule(first["rule"], first["version"], first[POSITION]),
            "evidence": _parsed(first["evidence"]),
            "statuses": self._listed(rows, "time", "status", "reason"),
        }

    def alarm(self, name: str, key: str | None) -> Facts:
        """Explain the last time that it was raised."""
        of_alarm = pl.col("alarm").str.to_lowercase() == name.lower()
        key = self._key(name, key, of_alarm)
        of_key = pl.col("key").eq_missing(pl.lit(key, pl.String))
        rows = self._rows(ALARMS, of_alarm & of_key)
        raises = (rows["state"] == "raised").arg_true()
        rows = rows.slice(raises[-1] if len(raises) else 0)
        first = rows.row(0, named=True)
        of_rule = (pl.col("rule") == first["alarm"]) & of_key
        states = self._listed(rows, "time", "state", "evidence")
        return {
            "subject": "alarm",
            "key": key,
            "raises": len(raises),
            "rule": self._rule(first["alarm"], first["version"], first[POSITION]),
            "evidence": _parsed(first["evidence"]),
            "states": [each | {"evidence": _parsed(each["evidence"])} for each in states],
            "actions": self._actions_since(first, of_rule),
        }

    def _key(self, name: str, key: str | None, of_alarm: pl.Expr) -> str | None:
        found = self.stored(ALARMS, lambda rows: rows.filter(of_alarm).select("key").unique())
        keys: set[str | None] = {each for rows in found for each in rows["key"]}
        if key in keys or (key is None and len(keys) == 1):
            return key if key in keys else keys.pop()
        if not keys:
            raise mistake("unknown-id", f"`{name}` has never been raised, as far as history goes")
        names = sorted(name if each is None else f"{name}/{each}" for each in keys)
        hint = did_you_mean(f"{name}/{key}", names) if key else None
        hint = hint or f"name one of {', '.join(names[:_IN_A_HINT])}"
        if key is None:
            raise mistake(
                "ambiguous", f"`{name}` has been raised for {len(keys):,} keys", hint=hint
            )
        raise mistake("unknown-id", f"`{name}` has not been raised for `{key}`", hint=hint)

    def _actions_since(self, raised: Facts, of_rule: pl.Expr) -> list[Facts]:
        if not (rows := self._rows(ACTIONS, of_rule)).height:
            return []
        actions = rows.group_by("id", maintain_order=True).agg(
            pl.first("time", "kind", "target", "action", "args"), pl.last("status")
        )
        actions = actions.filter(pl.col("time") >= raised["time"])
        if actions.height and actions.row(0, named=True)["kind"] == "clear":
            # The alarm before may have cleared at the instant at which this one was raised.
            is_earlier = (pl.col("kind") != "clear").cum_sum() == 0
            actions = actions.filter(~(is_earlier & (pl.col("time") == raised["time"])))
        listed = self._listed(actions, "time", "id", "target", "action", "args", "status")
        return [each | {"args": _parsed(each["args"])} for each in listed]

    def _rows(self, stream: str, condition: pl.Expr) -> pl.DataFrame:
        condition &= pl.col(SKIPPED).is_null()
        frames = list(self.stored(stream, lambda rows: rows.filter(condition)))
        return pl.concat(frames, how="diagonal") if frames else pl.DataFrame()

    def _rule(self, name: str, version: str | None, position: int) -> Facts:
        """A row is journalled just after its cause, which may be after an edit."""
        for program in filter(None, [self.in_force(position), *self.programs]):
            rule = program["rules"].get(name)
            if rule and rule["version"] in (version, None):
                params = params_of(program)
                used = {n: sql(value) for n, value in params.items() if mentions(rule["text"], n)}
                return {"name": name, **rule, "version": version, "params": used}
        return {"name": name, "kind": "rule", "version": version, "text": None, "params": {}}

    def _listed(self, rows: pl.DataFrame, *names: str) -> list[Facts]:
        zone = next((each["zone"] for each in self.programs), "UTC")
        return rows.select(names).with_columns(time=as_text(rows["time"], zone)).to_dicts()


def _parsed(text: str | None) -> Any:
    return None if text is None else json.loads(text)
