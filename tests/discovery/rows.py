"""What a discovery's messages add up to."""

import json


def changes(journal):
    return [
        (route, json.loads(payload))
        for messages in journal.fresh
        for route, payload in zip(messages.routes, messages.payloads, strict=True)
    ]


def table(journal):
    return {key: row for key, row in dict(changes(journal)).items() if row.get("op") != "delete"}


def wait_for_table(journal, *keys):
    journal.wait(lambda: set(table(journal)) == set(keys))
    return table(journal)
