"""The account of a live run's rows, which outlasts a restart."""

import json
from collections.abc import Mapping
from dataclasses import asdict, astuple

import polars as pl

from tidegate.runtime.records.account import Account
from tidegate.runtime.records.set_aside import SetAsideRows
from tidegate.runtime.report import Cause, Counts, Report


class Ledger:
    def __init__(self, accounts: Mapping[str, Account], set_aside: SetAsideRows) -> None:
        self._accounts, self._set_aside = accounts, set_aside

    @property
    def report(self) -> Report:
        inputs: dict[str, Counts] = {}
        unbound = []
        for account in self._accounts.values():
            binding = account.binding
            if binding.source.bound:
                inputs[binding.stream] = inputs.get(binding.stream, Counts()) + account.counts
            elif (
                binding.declaration
                and binding.declaration.optional
                and not binding.declaration.only_acts
            ):
                unbound.append(binding.stream)
        causes = tuple(cause for causes in self._set_aside.causes.values() for cause in causes)
        return Report(inputs, failed=self._set_aside.failed, causes=causes, unbound=tuple(unbound))

    def save(self) -> pl.DataFrame:
        counts = {feed: asdict(account.counts) for feed, account in self._accounts.items()}
        causes = [(key, list(map(astuple, own))) for key, own in self._set_aside.causes.items()]
        return pl.DataFrame({"ledger": [json.dumps([counts, self._set_aside.failed, causes])]})

    def load(self, saved: pl.DataFrame) -> None:
        counts, self._set_aside.failed, causes = json.loads(saved.item())
        for feed, account in self._accounts.items():
            account.counts = Counts(**counts.get(feed, {}))
        for (stream, feed), own in causes:
            self._set_aside.causes[stream, feed] = [Cause(*values) for values in own]
