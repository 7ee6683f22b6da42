import polars as pl

from tidegate.cli.table import TableWriter
from tidegate.plan.types import STRING, Schema


def test_a_row_stands_under_its_own_heading_and_a_silent_table_has_none(capsys):
    alarms, actions, silent = (
        TableWriter(Schema.of([(column, STRING)]), zone="UTC", title=title, at_once=True)
        for title, column in [("alarms", "state"), ("actions", "status"), ("late", "raw")]
    )
    alarms.write(pl.DataFrame({"state": ["raised"]}))
    actions.write(pl.DataFrame({"status": ["pending"]}))
    actions.write(pl.DataFrame({"status": ["sent"]}))
    alarms.write(pl.DataFrame({"state": ["cleared"]}))
    for table in (alarms, actions, silent):
        table.close()
    printed = capsys.readouterr().out.replace("─", "")
    assert printed.split() == [
        *("alarms", "state", "raised"),
        *("actions", "status", "pending", "sent"),
        *("alarms", "state", "cleared"),
    ]
