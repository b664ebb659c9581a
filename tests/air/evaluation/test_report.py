"""The report of two pollutants and a covariate, and their comparison."""

import numpy as np
import pandas as pd
import pytest
from stations import channel_of, hourly, weather

import cgan_jax
from cgan_jax.air.record import Record
from cgan_jax.errors import UserError
from cgan_jax.evaluation import metrics

WIND = "<i>wind</i> $x^$"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    fine = hourly(150)
    wind = pd.Series(weather(len(fine), 0.9, np.random.default_rng(5)), fine.index)
    fine = (fine * np.exp(-0.7 * wind)).round()
    records = channel_of(fine, pollutant="PM2.5"), channel_of(fine + hourly(150, 1), pollutant="PM10")
    data = Record.of(*records, covariates=Record.of_covariates(wind.to_frame(WIND), {WIND: None}, []))
    settings = {"model.width": 16, "train.runs": 2, "train.epochs": 2, "train.batch_size": 64, "data.folds": 2}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metrics, "TREES", 8)
        return cgan_jax.fit(data, workdir=tmp_path_factory.mktemp("joint"), overrides=settings)


def test_the_page_has_each_pollutant_their_dependence_and_the_covariates(model):
    page = model.workdir.report.read_text("utf-8")
    figures = {path.stem for path in (model.workdir.path / "figures").glob("*.png")}
    assert figures >= {"dependence", "response-pm2.5", "response-pm10", "years-pm10"}
    assert page.count('src="data:image/png') == len(figures)
    assert page.count("<th>Boosted trees</th>") == 4
    assert "dependence, joint_auc, above" in page
    assert "<i>" not in page


def test_the_page_lists_only_settings_that_applied(model):
    page = model.workdir.report.read_text("utf-8")
    assert "data.folds" in page
    assert "data.source" not in page


def test_skill_is_stored_and_printed_beside_boosted_trees(model):
    r2 = model.scores.query("pollutant == 'pm2.5'").groupby("source")["r2"].mean()
    assert min(r2["synthetic"], r2["boosted"]) > 0.2  # the wind explains over half of the logarithm's variance
    assert r2["clock"] < r2["synthetic"] - 0.1
    assert model.report.text().count("Clock alone") == 2


def test_compare_takes_the_worst_pollutant_or_the_one_asked_for(model):
    crps = model.scores.query("source == 'synthetic'").pivot(index="run", columns="pollutant", values="crps")
    np.testing.assert_allclose(cgan_jax.compare(model.workdir.path).runs["crps"], crps[crps.mean().idxmax()])
    chosen = cgan_jax.compare(model.workdir.path, pollutant="PM25")
    np.testing.assert_allclose(chosen.runs["crps"], crps["pm2.5"])
    assert all("those of PM2.5 alone" in text for text in (repr(chosen), chosen.to_latex()))
    with pytest.raises(UserError, match=r"from pm2\.5, pm10"):
        cgan_jax.compare(model.workdir.path, pollutant="o3")
