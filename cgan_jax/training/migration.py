"""Earlier formats of a workdir, as today's. Nothing is rewritten until the workdir trains on."""

import re
from collections import defaultdict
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
FIELDS_OF_FORMAT_3: dict[str, Any] = {"data.joint": False}  # likewise
# Format 3 lets `model.root` be unset, which is its default now. A stored training goes on with the earlier default.
EARLIER_ROOT = 3.0
FIGURES_OF_FORMAT_1 = ("loss_g", "loss_d", "rmse", "seconds")
MOVED_ARRAYS = {"transform/low": "transform/constants/low", "transform/high": "transform/constants/high"}  # by format 3
UNNAMED_CHECK = "An earlier release rejected it, without saying why. Train in a new workdir to have it judged anew."


def migrate_fields(fields: dict[str, Any], version: int) -> dict[str, Any]:
    """A stored config's fields by their dotted names."""
    return (ADDED_FIELDS if version == 1 else {}) | FIELDS_OF_FORMAT_3 | fields


def migrate_run(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Runs of format 1 do not name their history's columns, and those before format 3 not the check that they failed.

    They stay so beside any runs that are added later.
    """
    arrays = {MOVED_ARRAYS.get(name, name): array for name, array in arrays.items()}
    if "transform/constants/low" in arrays:  # of the hourly method
        arrays = with_stacked_heads(arrays)
    failed_check = UNNAMED_CHECK if arrays.get("diverged") else ""
    return {"figures": np.array(FIGURES_OF_FORMAT_1), "failed_check": np.array(failed_check)} | arrays


def with_stacked_heads(arrays: dict[str, Any]) -> dict[str, Any]:
    """Before format 3, each of the hourly network's heads had arrays of its own, and so had Adam's moments for them."""
    kept = {}
    networks: dict[str, dict[int, dict]] = defaultdict(lambda: defaultdict(dict))
    for name, array in arrays.items():
        if found := re.fullmatch(r"(.*params.)heads_(\d+).(out|earlier).(kernel|bias)", name):
            networks[found[1]][int(found[2])][found[3], found[4]] = np.asarray(array)
        else:
            kept[name] = array
    for prefix, heads in networks.items():
        width = np.size(arrays[f"{prefix}second{prefix[-1]}bias"])
        stacked = _stacked([heads[place] for place in range(len(heads))], width)
        kept |= {prefix + name: array for name, array in stacked.items()}
    return kept


def _stacked(heads: list[dict[tuple[str, str], np.ndarray]], width: int) -> dict[str, np.ndarray]:
    """A head's "out" layer took the trunk, its hidden layer, its own past and the earlier channels, in that order."""
    count, (inputs, outputs) = len(heads), heads[0]["out", "kernel"].shape
    hidden = len(heads[-1].get(("earlier", "bias"), ()))
    bias = np.zeros((count, outputs + hidden), np.float32)
    trunk = np.zeros((width, *bias.shape), np.float32)
    earlier = np.zeros((count, 3, *bias.shape), np.float32)
    own = np.zeros((count, hidden + inputs - width, outputs), np.float32)
    for k, head in enumerate(heads):
        kernel, bias[k, :outputs] = head["out", "kernel"], head["out", "bias"]
        if k == 0:
            trunk[:, k, :outputs], own[k, hidden:] = np.split(kernel, [width])
            continue
        own[k], bias[k, outputs:] = kernel[width : -3 * k], head["earlier", "bias"]
        both = np.hstack([np.vstack([kernel[:width], kernel[-3 * k :]]), head["earlier", "kernel"]])
        trunk[:, k], earlier[:k, :, k] = both[:width], both[width:].reshape(3, k, -1).swapaxes(0, 1)
    stacked = {"bias": bias, "from_trunk": trunk, "from_past": own[:, hidden:]}
    return stacked | {"from_earlier": earlier, "from_hidden": own[:, :hidden]} if count > 1 else stacked


def naming_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that name a job's default folder. An added one counts only where it is used, so old names hold."""
    fields = fields | {"model.root": fields["model.root"] or EARLIER_ROOT}
    unused = (ADDED_FIELDS | FIELDS_OF_FORMAT_3).items()
    return {name: value for name, value in fields.items() if (name, value) not in unused}
