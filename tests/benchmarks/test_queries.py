import polars as pl
import pytest

import tidegate as tg
from benchmarks.data import parking_file
from benchmarks.probes import filled_engine, filled_store, filled_timers
from benchmarks.suites import idle, parking
from benchmarks.suites.features import FEATURES


def result_of(program, folder):
    (folder / "program.sql").write_text(program)
    results = tg.load(folder / "program.sql").run("result", "rejected", "late")
    assert results["rejected"].is_empty()
    assert results["late"].is_empty()
    return results["result"]


@pytest.mark.parametrize("name", FEATURES)
def test_each_feature_gives_rows_and_sets_none_aside(tmp_path, name):
    assert result_of(FEATURES[name].tiny_program(tmp_path), tmp_path).height >= 30


@pytest.mark.parametrize("by_device", [False, True])
def test_the_parking_job_counts_every_free_space(tmp_path, by_device):
    path = parking_file(tmp_path, 1_440, by_device=by_device)
    program = parking.QUERY.tidegate_program({"parking": path}, watermark=not by_device)
    free = pl.read_ndjson(path).filter(~pl.col("presence")).height
    assert result_of(program, tmp_path)["spaces"].sum() == free


@pytest.mark.parametrize("name", idle.STEPS)
def test_each_idle_step_holds_its_keys_and_takes_its_probes_in_time(tmp_path, name):
    for probe in filled_engine(FEATURES[name], tmp_path, 300).probes[:5]:
        assert not any(len(indexes) for indexes in probe().late.values())


@pytest.mark.parametrize("fill", [filled_store, filled_timers])
def test_a_probe_of_a_bare_part_gets_its_one_row_back(fill):
    assert {probe().height for probe in fill(300).probes} == {1}
