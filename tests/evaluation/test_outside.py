import pandas as pd
from stations import hourly

from cgan_jax.config import Config
from cgan_jax.evaluation.outside import score_files


def test_another_tools_days_and_series_are_scored(tmp_path, output):
    for name, seed, start in (("real", 0, "2021"), ("train", 1, "2015")):
        hourly(400, seed, start).to_csv(tmp_path / f"{name}.csv")
    record, scores = score_files(tmp_path / "real.csv", tmp_path / "train.csv", tmp_path / "train.csv", Config().data)
    assert scores["held_out"].all()
    assert set(scores.query("source == 'synthetic'")["novelty"]) == {0}
    halved = pd.DataFrame(record.values.to_numpy().reshape(-1, 24)[:59] / 2, columns=[f"h{h:02}" for h in range(24)])
    halved.assign(season="Winter", day_type="working").to_csv(tmp_path / "days.csv", index=False)
    assert "It is easy to tell" in output("evaluate", f"--real={tmp_path}/real.csv", f"--synthetic={tmp_path}/days.csv")
