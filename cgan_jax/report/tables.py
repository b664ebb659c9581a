"""Results as tables of text, for the terminal and the pages alike."""

import math

import pandas as pd

from cgan_jax.evaluation.metrics import METRICS
from cgan_jax.evaluation.scores import CLASS_ENERGIES, summarise_scores
from cgan_jax.records.calendar import CLASS_NAMES

SOURCES = {"synthetic": "Synthetic", "copula": "Gaussian copula", "resampled": "Days drawn again"}


def number(value: float, like: float | None = None) -> str:
    """Three significant digits of `like`, or of the value itself."""
    if not math.isfinite(value):
        return "n/a"
    size = abs(like if like is not None and math.isfinite(like) else value) or 1
    return f"{value:,.{max(0, 2 - math.floor(math.log10(size)))}f}"


def _with_margin(row: pd.Series) -> str:
    like = max(abs(row["mean"]), row["margin"]) if math.isfinite(row["margin"]) else row["mean"]
    like = like if row.name[1].startswith("energy") else max(like, 0.1)
    return number(row["mean"], like) + (f" ± {number(row['margin'], like)}" if math.isfinite(row["margin"]) else "")


def _by_source(scores: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    cells = summarise_scores(scores).apply(_with_margin, axis=1).unstack("source")
    return cells.reindex(index=names, columns=list(SOURCES)).fillna("n/a").rename(columns=SOURCES)


def scores_table(scores: pd.DataFrame) -> pd.DataFrame:
    table = _by_source(scores, list(METRICS))
    table.insert(0, "Ideal", [f"{metric.ideal:g}" for metric in METRICS.values()])
    return table.rename_axis("Metric").reset_index()


def class_energy_table(scores: pd.DataFrame) -> pd.DataFrame:
    return _by_source(scores, CLASS_ENERGIES).set_axis(CLASS_NAMES).rename_axis("Class").reset_index()


def rmse_table(rmse: pd.DataFrame) -> pd.DataFrame:
    by_class = rmse.assign(Class=rmse["season"] + " " + rmse["day_type"])
    overall = rmse.groupby("run")[["rmse", "real_rmse"]].mean().assign(Class="all classes")
    groups = pd.concat([by_class, overall]).groupby("Class", sort=False)
    table = groups["rmse"].agg(Min="min", Median="median", Mean="mean", Deviation="std", Max="max")
    table.insert(0, "Real days", groups["real_rmse"].mean())
    return table.map(number, like=rmse["real_rmse"].mean()).reset_index()


def loss_table(epochs: pd.DataFrame) -> pd.DataFrame:
    last = epochs[epochs["epoch"] == epochs["epoch"].max()][["loss_g", "loss_d"]]
    table = last.agg(["min", "median", "mean", "std", "max"]).T.map(number)
    table = table.set_axis(["Min", "Median", "Mean", "Deviation", "Max"], axis=1)
    return table.set_axis(["Generator", "Discriminator"]).rename_axis("Loss in the last epoch").reset_index()


def computing_time(epochs: pd.DataFrame) -> str:
    # Runs that trained together share each epoch's time, which counts once.
    seconds = epochs.drop_duplicates(["epoch", "seconds"])["seconds"]
    return (
        f"{epochs['run'].nunique()} runs of {epochs['epoch'].max():,} epochs trained in {number(seconds.sum())} s, "
        f"without compilation; the median epoch took {number(seconds.median())} s."
    )


def comparison_table(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    def line(row: pd.Series) -> dict[str, str]:
        iqm, low, high, worst = (
            number(row[name], max(abs(row["iqm"]), 0.1)) for name in ("iqm", "low", "high", "worst")
        )
        return {
            "Variant": row["variant"],
            "Runs": str(row["runs"]),
            "Diverged": str(row["diverged"]),
            f"{metric}, ideal {METRICS[metric].ideal:g}": iqm + (f" ({low} to {high})" if low != "n/a" else ""),
            "Worst run": worst,
            "Beats the best": "best" if row["variant"] == row["best"] else f"{row['beats_best']:.0%}",
        }

    return pd.DataFrame([line(row) for _, row in table[table["metric"] == metric].iterrows()])


def risk_table(limits: pd.DataFrame) -> pd.DataFrame:
    def line(row: pd.Series) -> dict[str, str]:
        yearly = row["period"] == "year"
        low, high = (number(row[end]) if yearly else f"{row[end]:.0f}" for end in ("low", "high"))
        return {
            "Limit": row["limit"],
            "Expected": f"mean {number(row['expected'])}" if yearly else f"{row['expected']:.1f} {row['period']}s",
            "5 to 95%": f"{low} to {high}",
            "Years in breach": row["chance"],
            "Cut needed": f"{row['reduction_percent']}%" if row["reduction_percent"] else "none",
        }

    return pd.DataFrame([line(row) for _, row in limits.iterrows()])


def real_years_table(real: pd.DataFrame) -> pd.DataFrame:
    table: dict[int, dict[str, str]] = {}
    for row in real.itertuples():
        capture = f"{math.floor(1000 * row.capture) / 10:g}%" + " incomplete" * (row.outcome == "incomplete")
        line = table.setdefault(row.year, {"Data capture": capture})
        line[row.limit] = (number(row.value) if row.period == "year" else f"{row.value:.0f}") + "*" * (
            row.outcome == "breach"
        )
    return pd.DataFrame(table).rename_axis("Year").reset_index()


def filled_years_table(years: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "Year": years["year"].astype(str),
        "Mean": years["mean"].map(number),
        "90% interval": (years["low"].map(number) + " to " + years["high"].map(number)).mask(
            years["mean"].isna(), "incomplete"
        ),
        "Usual scaling": years["usual_scaling"].map(number),
        "Mean as measured": years["measured_mean"].map(number),
        "Hours measured": years["measured_share"].map("{:.0%}".format),
        "Measured or filled": years["covered_share"].map("{:.0%}".format),
    }
    return pd.DataFrame(columns)


def overview_table(table: pd.DataFrame) -> pd.DataFrame:
    wide = table.pivot(index="variant", columns="metric", values="iqm").loc[table["variant"].unique(), list(METRICS)]
    return wide.map(lambda value: number(value, max(abs(value), 0.1))).rename_axis("Variant").reset_index()
