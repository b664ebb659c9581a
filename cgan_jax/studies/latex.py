"""A comparison as a table for a paper."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from cgan_jax.evaluation.metrics import Metric
from cgan_jax.evaluation.scores import Estimate, digits_like, ideal_in_words
from cgan_jax.output.tables import number

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}"} | {sign: "\\" + sign for sign in "&%$#_{}"}
# pdfLaTeX has Greek letters only as mathematics.
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_LATEX |= {letter: f"$\\{name}$" for letter, name in zip("αβγδεζηθικλμνξπρστφχψω", _GREEK.split(), strict=True)}


def latex_table(variants: pd.DataFrame, baselines: pd.DataFrame, metrics: Mapping[str, Metric], caption: str) -> str:
    """`variants` and `baselines` have the rows of `comparison.csv`."""
    rows = pd.concat([variants, baselines]).set_index(["metric", "variant"])

    def lines(labels: Sequence[str]) -> Iterator[str]:
        for label in labels:
            cells = [_cells(metric, rows.loc[name], label) for name, metric in metrics.items()]
            means, intervals = zip(*cells, strict=True)
            # The braces keep a label that begins with [ or * from joining the line break before it.
            yield " & ".join(["{" + latex(label) + "}", *means]) + r" \\"
            if any(intervals):
                yield " & ".join(["", *intervals]) + r" \\[2pt]"

    beside = baselines[baselines["metric"].isin(list(metrics))]["variant"].unique().tolist()
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs} and \usepackage{graphicx}.",
            r"\begin{table}",
            r"\centering\small\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{6pt}",
            r"\caption{" + latex(caption) + "}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            r"\begin{tabular}{l" + "c" * len(metrics) + "}",
            r"\toprule",
            " & ".join(["", *map(latex, metrics)]) + r" \\",
            " & ".join(["Ideal", *(ideal_in_words(metric.ideal) for metric in metrics.values())]) + r" \\",
            r"\midrule",
            *lines(variants["variant"].unique().tolist()),
            *([r"\midrule", *lines(beside)] if beside else []),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
            "",
        ]
    )


def latex(text: str) -> str:
    """Text that stays text."""
    return "".join(_LATEX.get(sign, sign) for sign in re.sub(r"[\x00-\x1f\x7f]", " ", text))


def _cells(metric: Metric, rows: pd.DataFrame, variant: str) -> tuple[str, str]:
    """A mean, and the interval that goes under it. `rows` are one metric's, by variant."""
    if variant not in rows.index or math.isnan((row := rows.loc[variant])["mean"]):
        return "--", ""
    like = digits_like(metric, Estimate(rows["mean"].abs().median()))  # the same digits all down a column
    mean, low, high = (number(row[name], like).replace(",", "{,}") for name in ("mean", "low", "high"))
    rivals = rows[rows["best"] == variant].drop(variant, errors="ignore")
    is_clear = len(rivals) and rivals["clearly_worse"].all()
    interval = rf"{{\scriptsize $[{low}, {high}]$}}" if math.isfinite(row["low"]) else ""
    return rf"$\mathbf{{{mean}}}$" if is_clear else f"${mean}$", interval
