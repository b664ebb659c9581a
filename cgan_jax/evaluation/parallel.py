"""Score on every core."""

import operator
from collections.abc import Callable, Iterable

import pandas as pd
from threadpoolctl import threadpool_limits

from cgan_jax.evaluation.scores import Row, as_table
from cgan_jax.threads import in_threads

Work = Callable[[], list[Row]]


def score_all(works: Iterable[Work]) -> pd.DataFrame:
    """The table of all their rows. The caller's thread goes on through `works`, so it can draw the next run's days."""
    with threadpool_limits(1, "blas"):  # every core has work of its own already
        return as_table(row for rows in in_threads(operator.call, works) for row in rows)
