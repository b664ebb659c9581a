import jax
import pandas as pd
import pytest
from stations import TINY, TINY_FLAGS, hourly, same_runs, trained

import cgan_jax

SITES = {"Park": hourly(400), "High St/../2": 3 * hourly(390, seed=1), "new": hourly(30)}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("network") / "all.csv"
    pd.concat(SITES, names=["site"]).reset_index().assign(unit="ug/m3").to_csv(path, index=False)
    return path


def test_each_station_trains_on_its_own_record_in_one_batch(table, tmp_path, output):
    compiled = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, _, **facts: event.endswith("backend_compile_duration") and compiled.append(facts["fun_name"])
    )
    said = output("train", table, "--station=all", f"--workdir={tmp_path}/city", *TINY_FLAGS)
    assert "Skipped new: The record has 30 usable days" in said
    assert sum("on_device" in name for name in compiled) == 1

    again = cgan_jax.fit_stations(table, workdir=tmp_path / "city", overrides=TINY)
    assert {folder.parent for folder in again.workdirs.values()} == {tmp_path / "city"}
    for number, station in enumerate(["Park", "High St/../2"]):
        assert same_runs(
            cgan_jax.load(again.workdirs[station]).runs, trained(tmp_path / str(number), SITES[station]).runs
        )
    assert set(cgan_jax.risk(tmp_path / "city", 10).limits["station"]) == set(again.workdirs)


def test_a_list_takes_those_stations_and_names_one_that_is_absent(table, tmp_path, output):
    said = output("train", table, "--station=park,Nowhere", f"--workdir={tmp_path}", *TINY_FLAGS)
    assert [path.name for path in tmp_path.iterdir()] == ["park"]
    assert "Skipped Nowhere" in said
