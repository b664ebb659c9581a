"""Earlier formats of a workdir, as today's. Nothing is rewritten until the workdir trains on.

A new field of the config needs nothing here. A workdir that lacks it takes its default, so give it the default under
which nothing changes.
"""

from typing import Any

import numpy as np

from cgan_jax.config import Config

FORMAT = 4
# Every workdir has these fields, so one that lacks any is damaged.
FIRST_FIELDS = frozenset(
    f"{section}.{name}"
    for section, names in {
        "data": "pollutant station start end unit clock stamp date_order time_column value_column timezone holidays "
        "hemisphere source preferred_station fill_hours season_start folds days_per_class min_days",
        "model": "root whiten noise latent width residual loss penalty averaging calibrate",
        "train": "runs seed epochs steps batch_size learning_rate decay beta1 beta2 batching chunk",
    }.items()
    for name in names.split()
)
# Format 3 lets `model.root` be unset, which is its default now. A stored training goes on with the earlier default.
EARLIER_ROOT = 3.0
FIGURES_OF_FORMAT_1 = ("loss_g", "loss_d", "rmse", "seconds")
UNNAMED_CHECK = "An earlier release rejected it, without saying why. Train in a new workdir to have it judged anew."


def stored_config(sections: dict[str, dict[str, Any]]) -> Config:
    fields = {f"{section}.{name}": value for section, values in sections.items() for name, value in values.items()}
    if lacking := FIRST_FIELDS - fields.keys():
        raise KeyError(lacking)
    return Config().override(fields)


def migrate_run(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Runs of format 1 do not name their history's columns, and those before format 3 not the check that they failed.

    They stay so beside any runs that are added later.
    """
    failed_check = UNNAMED_CHECK if arrays.get("diverged") else ""
    return {"figures": np.array(FIGURES_OF_FORMAT_1), "failed_check": np.array(failed_check)} | arrays


def migrate_checkpoint(arrays: dict[str, Any]) -> dict[str, Any]:
    """Before format 4, the GAN took its number of steps from Adam."""
    count = arrays.get("generator_moments-0-count")
    return arrays if count is None else {"steps": count} | arrays


def naming_fields(config: Config) -> dict[str, Any]:
    """The fields that name a job's default folder. A later one counts only where it is used, so old names hold."""
    fields, defaults = config.flat() | {"model.root": config.model.root or EARLIER_ROOT}, Config().flat()
    return {name: value for name, value in fields.items() if name in FIRST_FIELDS or value != defaults.get(name, ...)}
