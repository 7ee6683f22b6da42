"""The file of a flow: its one form, its mistakes, and how edits to it merge."""

import copy
import itertools
import json
import os
import random
import subprocess
import sys

import pytest

from tests.flows.drawing import file_in, formulas, node, out
from tidegate.diagnostics import Source
from tidegate.lang.flow import read_flow, write_flow

NODES = {
    "archive": out("total", "out.csv"),
    "both": node("union", ["hot", "readings"]),
    "hot": node("filter", "readings", where="value > 90"),
    "readings": file_in(),
    "total": node("aggregate", "both", results=formulas(n="COUNT(*)", most="MAX(value)")),
    "unset": node("dedup"),
}
FLOW = read_flow(
    Source(
        "flow",
        json.dumps({"nodes": NODES, "positions": {name: {"x": 0, "y": 0} for name in NODES}}),
    )
)


def test_equal_flows_are_written_alike():
    def shuffled(value):
        if isinstance(value, dict):
            items = chance.sample(list(value.items()), len(value))
            return {key: shuffled(each) for key, each in items}
        return list(map(shuffled, value)) if isinstance(value, list) else value

    chance, text = random.Random(1), write_flow(FLOW)
    untidy = shuffled(FLOW)
    untidy["nodes"]["hot"]["inputs"] = {"in": "readings", "other": []}
    untidy["nodes"]["hot"]["settings"] |= {"a": None, "b": "", "c": []}
    untidy["positions"] |= {"gone": {"x": 1, "y": 1}, "hot": {"x": 0.2, "y": -0.3}}
    assert write_flow(untidy) == text
    assert read_flow(Source("flow", text)) == FLOW


def test_false_zero_and_the_order_of_a_payload_are_kept():
    settings = {"payload": {"z": "é\n", "a": 1}, "qos": 0, "retain": False}
    text = write_flow({"nodes": {"o": node("mqtt_out", **settings)}})
    assert json.dumps(json.loads(text)["nodes"]["o"]["settings"]) == json.dumps(settings)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "not valid JSON"),
        ('{"nodes": {\n<<<<<<< ours\n}}', "left from a merge"),
        ("[]", "Node-RED"),
        ('{"nodes": []}', "must be an object"),
        ('{"version": 2, "nodes": {}}', "upgrade"),
        ('{"nodes": {"a": {"type": "x"},\n"a": {}}}', "2:1: error[duplicate-name]"),
        ('{"nodes": {"a": {"type": "filter", "setings": {}}}}', "did you mean `settings`"),
        ('{"nodes": {"a": {"type": "filter", "inputs": {"in": 1}}}}', "a port lists"),
        ('{"nodes": {"a": {"type": "dedup"}, "A": {"type": "dedup"}}}', "defined twice"),
        ('{"nodes": {}, "positions": {"a": [1, 2]}}', "not a position"),
        ('{"nodes": {}, "note": "\\ud800"}', "cannot hold"),
        ('{"nodes": {}, "positions": {"a": {"x": 1e999, "y": NaN}}}', "cannot hold"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(
            json.dumps({"nodes": dict.fromkeys(map(str, range(2001)), 1)}), "2,000", id="many"
        ),
    ],
)
def test_what_is_no_flow_is_refused(shell, text, said):
    shell.write("a.flow.json", text)
    done = shell("check", ".")
    assert (done.status, said in done.err) == (2, True), done.err


def edits(name):
    """Yield edits of one node, and the adding of a node just after it."""
    yield lambda flow: flow["nodes"][name]["settings"].update(aaa=1, zzz=2)
    yield lambda flow: flow["nodes"][name].update(settings={}, inputs={"in": ["x"]}, note="why")
    yield lambda flow: flow["positions"][name].update(x=5)
    yield lambda flow: add(flow, f"{name}_2")


def add(flow, name):
    flow["nodes"][name] = node("filter", "readings", where="TRUE")
    flow["positions"][name] = {"x": 0, "y": 0}


def edited(*changes):
    flow = copy.deepcopy(FLOW)
    for change in changes:
        change(flow)
    return write_flow(flow)


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    alone = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", *identity, *arguments]
    return subprocess.run(command, cwd=folder, env=alone, capture_output=True, text=True)


def test_git_merges_any_edits_to_two_different_nodes(tmp_path):
    (tmp_path / "base").write_text(edited())
    pairs = [
        pair
        for one, other in itertools.pairwise(NODES)
        for pair in itertools.product(edits(one), edits(other))
    ]
    pairs += [(lambda flow: add(flow, "a"), each) for each in edits("archive")]
    pairs += itertools.combinations(list(edits("unset"))[1:], 2)
    for gone, neighbour in [("archive", "both"), ("hot", "both"), ("unset", "total")]:
        pairs += [(lambda x, n=gone: x["nodes"].pop(n), e) for e in list(edits(neighbour))[:3]]
    for ours, theirs in pairs:
        (tmp_path / "ours").write_text(edited(ours))
        (tmp_path / "theirs").write_text(edited(theirs))
        merged = git(tmp_path, "merge-file", "--stdout", "ours", "base", "theirs")
        assert merged.stdout == edited(ours, theirs)


def merged_in_a_repository(folder, ours, theirs, *, driver):
    path = folder / "plant.flow.json"
    git(folder, "init", "-b", "main")
    if driver:
        (folder / ".gitattributes").write_text("*.flow.json merge=tidegate\n")
        command = f'"{sys.executable}" -m tidegate merge %O %A %B'
        git(folder, "config", "merge.tidegate.driver", command)
    for branch, changes in (("main", []), ("theirs", [theirs]), ("ours", [ours])):
        git(folder, "checkout", "-b", branch, "main")
        path.write_text(edited(*changes))
        git(folder, "add", ".")
        assert git(folder, "commit", "-m", branch).returncode == 0
    return git(folder, "merge", "theirs").returncode == 0, path.read_text()


def test_two_branches_that_each_add_a_node_merge(tmp_path):
    both = (lambda flow: add(flow, "cold"), lambda flow: add(flow, "warm"))
    assert merged_in_a_repository(tmp_path, *both, driver=False) == (True, edited(*both))


def test_the_driver_merges_new_neighbours_and_wires_into_one_port(tmp_path):
    def joining(name):
        return lambda flow: (add(flow, name), flow["nodes"]["both"]["inputs"]["in"].append(name))

    both = joining("filter_1"), joining("filter_2")
    assert merged_in_a_repository(tmp_path, *both, driver=True) == (True, edited(*both))


def test_the_driver_marks_only_a_setting_that_both_changed(tmp_path):
    def setting(where):
        def change(flow):
            flow["nodes"]["hot"]["settings"]["where"] = where
            flow["positions"]["hot"]["x"] = len(where)

        return change

    is_clean, text = merged_in_a_repository(tmp_path, setting("a"), setting("bb"), driver=True)
    marked = text[text.index("<<<<<<<") : text.index(">>>>>>>")].split()
    assert (is_clean, text.count("=======")) == (False, 1)
    assert marked == ["<<<<<<<", "ours", '"where":', '"a"', "=======", '"where":', '"bb"']
