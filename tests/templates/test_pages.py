"""The examples on the pages about patterns and templates are valid programs."""

import re

import pytest

from tests.commands import ROOT


@pytest.mark.parametrize("page", ["patterns.md", "knowledge.md"])
def test_examples_run(page, shell):
    text = (ROOT / "docs" / page).read_text()
    programs = re.findall(r"```sql\n(.*?)```", text, re.DOTALL)
    rules = re.findall(r"```\n(alarm .*?)```", text, re.DOTALL)
    assert len(programs) == 2
    shell.write("in.csv", "ts,sensor,value,door,state\n2024-01-01T00:00:00Z,a,1,d,open\n")
    shell.write("p/rules.tide", "".join(rules))
    for program in programs:
        shell.write("p/example.sql", program)
        name = re.search(r"CREATE STREAM (\w+) \(", program)[1]
        done = shell("run", "p", "--input", f"{name}=in.csv")
        assert done.status == 0, done.err
