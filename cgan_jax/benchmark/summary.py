"""A benchmark's result as tables and a plot."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cgan_jax.errors import count_of
from cgan_jax.output.figures import NEUTRAL, REAL, SYNTHETIC, png
from cgan_jax.output.tables import number

NAMES = {"jax": "JAX", "torch_fastest": "Fastest PyTorch", "torch_plain": "Plain PyTorch"}


def setting(result: dict[str, Any]) -> list[tuple[str, str]]:
    return [
        ("Record", result["record"]),
        ("Hardware", "{processor}, {cores} cores; device: {device}".format(**result["hardware"])),
        ("Versions", ", ".join(f"{name} {version}" for name, version in result["versions"].items())),
        ("Matrix precision", result["matrix_precision"]),
        ("Measured peak", f"{result['peak_gflops']:.0f} GFLOP/s; a step needs {result['mflop_per_step']:.1f} MFLOP"),
    ]


def tables(result: dict[str, Any]) -> list[pd.DataFrame]:
    def spread(row: dict[str, Any], name: str) -> str:
        return "{} ({} to {})".format(*(number(value, row[name]) for value in (row[name], *row[f"{name}_range"])))

    speed, whole = [], []
    memory = "Memory" if result["hardware"]["platform"] == "cpu" else "GPU memory"
    for row in result["results"]:
        who = {"Runs": row["runs"], "Contender": NAMES[row["contender"]] + "*" * row["scaled_from_one_run"]}
        speed.append(
            who
            | {"s per epoch": spread(row, "seconds_per_epoch"), "ms per run and step": spread(row, "ms_per_run_step")}
            | {"Over JAX": f"{row['over_jax']:.1f}x", "Of peak": f"{row['share_of_peak']:.0%}"}
        )
        whole.append(
            who
            | {"Start-up": f"{row['startup_seconds']:.1f} s", "Compilation": f"{row['compile_seconds']:.1f} s"}
            | {"Whole study": f"{row['study_seconds'] / 60:,.1f} min"}
            | {"Over JAX": f"{row['over_jax_whole_study']:.1f}x", memory: f"{row['peak_memory_mb']:,.0f} MB"}
        )
    return [pd.DataFrame(speed), pd.DataFrame(whole)]


def notes(result: dict[str, Any]) -> list[str]:
    lines = [
        "Times are medians, with the range over rounds. * Timed on one run and scaled.",
        f"The whole study is projected: start-up, compilation and {result['study_epochs']:,} epochs.",
    ]
    ours = {row["runs"]: row["seconds_per_epoch"] for row in result["results"] if row["contender"] == "jax"}
    return lines + (
        [f"In JAX, 100 runs take {ours[100] / ours[10]:.1f} times as long as ten."] if {10, 100} <= set(ours) else []
    )


@png
def plot(result: dict[str, Any]) -> Figure:
    figure = Figure((7, 3.4), layout="constrained")
    axes = figure.subplots()
    for place, (contender, colour) in enumerate(zip(NAMES, (SYNTHETIC, REAL, NEUTRAL), strict=True)):
        rows = [row for row in result["results"] if row["contender"] == contender]
        medians = np.array([row["ms_per_run_step"] for row in rows])
        errors = np.abs(np.transpose([row["ms_per_run_step_range"] for row in rows]) - medians)
        label = NAMES[contender] + " (timed on one run)" * (contender == "torch_plain")
        bars = axes.bar(
            np.arange(len(rows)) + 0.27 * (place - 1), medians, 0.25, yerr=errors, color=colour, label=label
        )
        axes.bar_label(
            bars, [f"{row['over_jax']:.1f}x" if place else number(row["ms_per_run_step"]) for row in rows], padding=2
        )
    axes.set_xticks(range(len(rows)), [count_of(row["runs"], "run") for row in rows])
    is_wide = max(row["over_jax"] for row in result["results"]) > 50  # as on a GPU, where short bars would vanish
    axes.set_yscale("log" if is_wide else "linear")
    axes.set(ylabel="Milliseconds per run and step", title=dict(setting(result))["Hardware"], ymargin=0.1)
    figure.legend(loc="outside lower center", ncols=3)
    return figure
