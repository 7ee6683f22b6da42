import re
from xml.etree import ElementTree

from tests.commands import at
from tests.designs.papers import LOTS, RESULTS, figure, listing, parking
from tests.lang.designs import compile_design, mistakes_in_design
from tidegate.catalog.design_types import spelt
from tidegate.plan.windows import HOUR, MINUTE


def test_figure_2_declares_what_it_says():
    design = compile_design(LOTS + RESULTS + figure(2)).design
    (contract,) = design.components["AverageOccupancy"].contracts
    assert (contract.origin.name, contract.origin.source) == ("PresenceSensor", "presence")
    assert (contract.period, contract.every) == (10 * MINUTE, 24 * HOUR)
    assert (*contract.grouping.names, contract.grouping.type.values[0]) == ("parkingLot", "A22")
    assert (spelt(contract.map_value), spelt(contract.reduced)) == ("Presence", "Integer")
    assert design.devices["PresenceSensor"].rows.schema.names == (
        "ts", "id", "parkingLot", "presence"
    )  # fmt: skip


def test_figure_7_takes_the_place_of_a_context_of_figure_2():
    others = re.sub(r"context AverageOccupancy.*?\}", "", figure(2), flags=re.DOTALL)
    factorised = re.sub(r"line\n\s*9", "line 9", figure(7))
    design = compile_design(LOTS + RESULTS + factorised + others).design
    (contract,) = design.components["AverageOccupancy"].contracts
    assert (contract.origin.name, contract.grouping, contract.every) == (
        "ParkingAvailability", None, 24 * HOUR
    )  # fmt: skip
    assert list(design.components) == ["ParkingAvailability", "AverageOccupancy"]


def test_the_slip_in_figure_9_is_pointed_out():
    slipped = parking().replace("attribute parkingLot as String", "attribute parkingLog as String")
    (found,) = mistakes_in_design(slipped)
    assert (found.span.text, found.hint) == ("parkingLot", "did you mean `parkingLog`?")


def test_a_design_with_no_code_is_checked_and_explained_but_not_run(shell):
    shell.write("parking.tide", parking())
    shell.write("rows.csv", f"ts,id,parkingLot,presence\n{at(0)},s1,A22,true\n")
    checked = shell("check", ".")
    assert (checked.status, checked.out) == (0, "OK: 3 devices, 5 contexts, 1 controller\n")
    assert "Not implemented yet: ParkingAvailability, " in checked.err

    text = shell("explain", ".").out
    assert re.findall(r"(?m)^(Sense|Compute|Control|Act)$", text) == [
        "Sense", "Compute", "Control", "Act"
    ]  # fmt: skip
    assert "← PresenceSensor: periodic presence <10 min>, grouped by parkingLot, map and" in text
    assert "⇠ CoSensor: get pollution" in text
    assert "Scan PresenceSensor" in text

    ran = shell("run", ".", "--input", "PresenceSensor=rows.csv", "--output", "AverageOccupancy=-")
    assert (ran.status, ran.out) == (2, "")
    assert "`AverageOccupancy` has no code yet" in ran.err
    assert "ParkingAvailability" not in ran.err


def test_the_picture_of_a_design_has_its_layers_from_top_to_bottom(shell):
    shell.write("parking.tide", parking())
    picture = ElementTree.fromstring(shell("explain", ".", "--format", "svg").out)
    titles = [(float(x.get("y")), x.text) for x in picture.findall("{*}text[@y][@font-weight]")]
    names = [name for _, name in sorted(titles)]
    assert set(names[:3]) == {"PresenceSensor", "CoSensor", "ParkingCommunityRadar"}
    assert names[-3:] == [
        "PersonalParkingSuggestion", "CommunityRadarController", "ParkingCommunityRadar"
    ]  # fmt: skip
    dot, mermaid = (shell("explain", ".", "--format", each).out for each in ("dot", "mermaid"))
    assert (dot.count(" -> "), dot.count("dashed")) == (9, 2)
    assert (mermaid.count(" -->|"), mermaid.count(" -.->|")) == (7, 2)
    assert "Scan PresenceSensor" in shell("explain", ".", "--plan", "--format", "dot").out


def test_listing_1_scales_the_instance_that_is_slow(shell):
    shell.write("ahab.tide", listing())
    times = {"slow": [1500, 2700, 2101], "quick": [100, 2500, 200]}
    shell.write(
        "responses.jsonl",
        [
            {"ts": at(second), "id": name, "processing_time_ms": values[second]}
            for second in range(3)
            for name, values in times.items()
        ],
    )
    for name in ("Response", "Application", "Application.Response"):
        run = ("run", "ahab.tide", "--input", f"{name}=responses.jsonl", "--output")
        averages = shell(*run, "AverageResponse=-").rows
        assert {(row["id"], row["processing_time_ms"]) for row in averages} == {
            ("slow", 2100), ("quick", 933)
        }  # fmt: skip
        (action,) = shell(*run, "actions=-").rows
        assert (action["target"], action["args"]) == ("Application/slow", {"amount": 5})
