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

    scores = again.workdirs["Park"] / "scores.csv"
    for epochs, still_true in [(TINY["train.epochs"], True), (TINY["train.epochs"] + 1, False)]:
        cgan_jax.fit_stations(table, workdir=tmp_path / "city", overrides=TINY | {"train.epochs": epochs}, report=False)
        assert scores.exists() == still_true


def test_a_list_takes_those_stations_names_one_that_is_absent_and_may_skip_the_scoring(table, tmp_path, output):
    said = output("train", table, "--station=park,Nowhere", f"--workdir={tmp_path}", "--no-report", *TINY_FLAGS)
    assert [path.name for path in tmp_path.iterdir()] == ["park"]
    assert "Skipped Nowhere" in said
    assert "auc" not in said
    assert not (tmp_path / "park/scores.csv").exists()
    assert len(cgan_jax.load(tmp_path / "park").sample(days=3)) == 3
