"""The hourly method's arrays in workdirs of format 2, as today's."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

MOVED_ARRAYS = {"transform/low": "transform/constants/low", "transform/high": "transform/constants/high"}


def migrated(arrays: dict[str, Any]) -> dict[str, Any]:
    return _with_stacked_heads({MOVED_ARRAYS.get(name, name): array for name, array in arrays.items()})


def _with_stacked_heads(arrays: dict[str, Any]) -> dict[str, Any]:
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
