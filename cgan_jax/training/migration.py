"""Earlier formats of a workdir, as today's. Nothing is rewritten until the workdir trains on."""

from typing import Any

import numpy as np

FORMAT = 3
# The config fields that format 2 added, each with the value under which it does what format 1 did.
ADDED_FIELDS: dict[str, Any] = {
    "data.decimal": None,
    "data.where": None,
    "data.encoding": None,
    "data.covariates": None,
    "data.covariate_file": None,
    "model.method": "gan",
    "model.generator": "perceptron",
    "model.discriminator": "perceptron",
}
# Format 3 lets `model.root` be unset, which is its default now. A stored training goes on with the earlier default.
EARLIER_ROOT = 3.0
FIGURES_OF_FORMAT_1 = ("loss_g", "loss_d", "rmse", "seconds")
MOVED_ARRAYS = {"transform/low": "transform/constants/low", "transform/high": "transform/constants/high"}  # by format 3
UNNAMED_CHECK = "An earlier release rejected it, without saying why. Train in a new workdir to have it judged anew."


def migrate_fields(fields: dict[str, Any], version: int) -> dict[str, Any]:
    """A stored config's fields by their dotted names."""
    return ADDED_FIELDS | fields if version == 1 else fields


def migrate_run(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Runs of format 1 do not name their history's columns, and those before format 3 not the check that they failed.

    They stay so beside any runs that are added later.
    """
    arrays = {MOVED_ARRAYS.get(name, name): array for name, array in arrays.items()}
    failed_check = UNNAMED_CHECK if arrays.get("diverged") else ""
    return {"figures": np.array(FIGURES_OF_FORMAT_1), "failed_check": np.array(failed_check)} | arrays


def naming_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that name a job's default folder. An added one counts only where it is used, so old names hold."""
    fields = fields | {"model.root": fields["model.root"] or EARLIER_ROOT}
    return {name: value for name, value in fields.items() if (name, value) not in ADDED_FIELDS.items()}
