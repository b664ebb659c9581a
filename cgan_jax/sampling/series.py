"""What the continuous series of every method share: each member's level in each year."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from cgan_jax.sampling.facts import Facts

MEMBER_STREAM, PILOT_STREAM, LEVEL_STREAM = 2, 3, 4


def even_normals(count: int, columns: int, rng: np.random.Generator) -> Float[np.ndarray, "count columns"]:
    """Normal draws that cover their range evenly. A larger `count` only adds rows.

    Independent draws would leave the 5 to 95% range of a few hundred members to the luck of the seed.
    """
    from scipy.stats import qmc  # slow to import, and single days do without

    shares = qmc.Sobol(columns, rng=rng).random_base2(int(count - 1).bit_length())[:count]
    return ndtri(shares + 2.0**-31)  # the middle of each of Sobol's cells, so never 0


def member_levels(
    facts: Facts, years: Sequence[int], count: int, seed: int, level_of: int | None, weather: Sequence[float]
) -> Float[np.ndarray, "members years pollutants"]:
    """The levels to steer to. `weather` is each pollutant's scatter of generated years at one level."""
    rng = np.random.default_rng([seed, LEVEL_STREAM])
    draws = even_normals(count, len(years) * len(weather), rng).reshape(count, len(years), -1)
    # Pollutants that are high on the same days are taken to be high in the same years.
    variances, axes = np.linalg.eigh(facts.correlation)
    draws = draws @ (axes * np.sqrt(np.maximum(variances, 0)) @ axes.T)
    targets = np.empty_like(draws)
    for place, year in enumerate(years):
        for pollutant, levels in enumerate(facts.levels):
            targets[:, place, pollutant] = levels.targets(
                year, level_of, weather[pollutant], draws[:, place, pollutant]
            )
    return targets
