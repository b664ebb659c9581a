"""Which weather a series gets, and whether the model has seen its like."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.records.covariates import Covariates
from cgan_jax.records.joint import JointRecord

MAX_OUTSIDE = 0.25  # of the hours


def weather_in_words(data: JointRecord, tables: Sequence[Covariates], dates: pd.DatetimeIndex) -> str:
    """Say where these dates' covariates come from, or refuse them. The first of `tables` that has a day gives it."""
    if data.covariates is None:
        return ""
    hours = pd.date_range(dates[0], periods=24 * len(dates), freq="h", unit="s")
    given = pd.concat([data.covariates.values[:0], *(table.values for table in tables)])
    given = given[~given.index.duplicated() & given.index.isin(hours)]
    names, days = listing(given.columns), len(given) // 24
    if not days:
        return f"Covariates ({names}): each member takes those of one of the record's own years."
    words = f"Covariates ({names}): those of the dates themselves"
    if days < len(dates):
        words += f" on {days:,} days; on the other {len(dates) - days:,}, those of the record's own years"
    words += "."
    if lacking := int(given.isna().any(axis=1).sum()):
        words += f" {lacking:,} hours lack some, and have a wider range."
    return words + _outside_in_words(data, data.covariates, given)


def _outside_in_words(data: JointRecord, covariates: Covariates, given: pd.DataFrame) -> str:
    trained = data.hours[np.any([record.values.notna() for record in data.records], axis=0)]
    learnt = covariates.values.reindex(trained).drop(columns=covariates.angles)
    outside = given[learnt.columns].lt(learnt.min()) | given[learnt.columns].gt(learnt.max())
    if not (count := int(outside.any(axis=1).sum())):
        return ""
    worst = outside.sum().idxmax()
    found = (
        f"{count:,} of {len(given):,} hours lie outside the range that was learnt, most of all in {worst} "
        f"({learnt[worst].min():g} to {learnt[worst].max():g})"
    )
    if count > MAX_OUTSIDE * len(given):
        raise UserError(
            f"{found}. The model cannot tell what happens there. Check the units in ",
            Setting("covariate_file"),
            ", or make the scenario milder.",
        )
    return f" {found}, and count as its edge."
