"""Score another tool's samples as the product scores its own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cgan_jax.arrays import NAMES, Arrays
from cgan_jax.config import JUDGING_FOLDS
from cgan_jax.errors import UserError, count_of, listing
from cgan_jax.evaluation.judge import Entrant, Judge, Task, decimals_of
from cgan_jax.evaluation.metrics import Metric
from cgan_jax.evaluation.verdict import ARRAYS, Scored, scores_report
from cgan_jax.npz import read_npz

MIN_SAMPLES, MAX_LENGTH = 50, 2000
GROUP_SIZE, MIN_FOLD_GROUPS = 7, 3  # without groups, neighbouring samples may still be alike
MAX_SHARED = 0.01  # a few equal samples may be chance
UNLABELLED = np.array([None])  # the classes of samples without labels

AnyJudge = TypeVar("AnyJudge", bound=Judge)


def is_array(data: Any) -> bool:
    """Whether `arrays_in` takes it. A DataFrame or another file may have dates, which arrays lack."""
    if isinstance(data, list | tuple) and len(data) == 1:
        return is_array(data[0])
    if isinstance(data, str | PathLike):
        return Path(data).suffix.lower() in (".npz", ".npy")
    if isinstance(data, list | tuple):
        return not (data and isinstance(data[0], str | PathLike))
    return isinstance(data, Arrays | Mapping) or (hasattr(data, "__array__") and not hasattr(data, "iloc"))


def arrays_in(data: Any, setting: str) -> Arrays:
    """From an array, (array, labels), (array, conditions), a dict of arrays, `Arrays`, or a file."""
    if isinstance(data, list | tuple) and len(data) == 1 and isinstance(data[0], str | PathLike):
        data = data[0]
    if isinstance(data, str | PathLike):
        data = _read(Path(data).expanduser())
    if isinstance(data, Arrays):
        return data if len(data.classes) > 1 else replace(data, classes=UNLABELLED)
    if isinstance(data, Mapping):
        if "samples" not in data or set(data) - set(NAMES):
            raise UserError(f"`{setting}` has {listing(data)}. It needs `samples`, and may have only {listing(NAMES)}.")
        return arrays_of(setting, **data)
    if isinstance(data, tuple) and len(data) == 2:
        samples, given = data
        return arrays_of(setting, samples, **{"conditions" if np.ndim(given) == 2 else "labels": given})
    return arrays_of(setting, data)


def _read(path: Path) -> Any:
    if path.suffix.lower() == ".npz":
        return read_npz(path)
    try:
        return np.lib.format.open_memmap(path, "r")  # so that its shape is checked before it is read
    except Exception as error:  # NumPy's parser of headers has errors of many kinds
        raise UserError(f"Cannot read {path} as an array of numbers. Save it with numpy.save.") from error


def arrays_of(setting: str, samples: Any, labels: Any = None, conditions: Any = None, groups: Any = None) -> Arrays:
    """Unlike those to train on, a sample may lack a value. It is then left out of that channel's scores."""
    values = samples if isinstance(samples, np.ndarray) else _numbers(samples, setting)  # converted once it is checked
    if values.ndim not in (2, 3) or not 1 <= values.shape[1] <= MAX_LENGTH or 0 in values.shape[2:]:
        raise UserError(
            f"`{setting}` must have the shape [samples, length] or [samples, length, channels], "
            f"with a length of at most {MAX_LENGTH:,}, not {list(values.shape)}."
        )
    values, count = _numbers(values, setting), len(values)
    places, classes = (
        (np.zeros(count, int), UNLABELLED) if labels is None else _numbered(labels, count, "label", setting)
    )
    members = np.arange(count) // GROUP_SIZE if groups is None else _numbered(groups, count, "group", setting)[0]
    if conditions is not None:
        conditions = _numbers(conditions, setting)
        if conditions.ndim not in (1, 2) or len(conditions) != count or not np.isfinite(conditions).all():
            raise UserError(
                f"`{setting}` has {count_of(count, 'sample')}, and needs a row of finite conditions for each."
            )
        conditions = np.column_stack([conditions])
    return Arrays.unchecked(values, places, classes, conditions, members)


def _numbers(data: Any, setting: str) -> np.ndarray:
    try:
        return np.asarray(data, float)
    except (TypeError, ValueError) as error:
        raise UserError(f"`{setting}` must be files, a table, an array of numbers, or (array, labels).") from error


def _numbered(given: Any, count: int, what: str, setting: str) -> tuple[np.ndarray, np.ndarray]:
    names = np.asarray(given)
    if names.shape != (count,) or pd.isna(names).any():
        raise UserError(f"`{setting}` has {count_of(count, 'sample')}, and needs one {what} for each.")
    return pd.factorize(names, sort=True)


def check_like_real(side: Arrays, real: Arrays, setting: str) -> None:
    sizes = {
        "channel": (len(side.names), len(real.names)),
        "value": (side.samples.shape[1], real.samples.shape[1]),
        "condition": (side.conditions.shape[1], real.conditions.shape[1]),
    }
    for what, (given, wanted) in sizes.items():
        if given != wanted:
            raise UserError(f"`{setting}` has samples of {count_of(given, what)}, and the real ones have {wanted}.")
    if (count := min(map(len, side.channels()))) < MIN_SAMPLES:
        raise UserError(f"Scoring needs {MIN_SAMPLES} complete samples, and `{setting}` has {count}.")


def in_common_classes(sides: Sequence[Arrays]) -> list[Arrays]:
    """With labels numbered alike, the first side's first. Where one side has none, all samples are of one class."""
    if any(side.classes[0] is None for side in sides):
        return [replace(side, labels=np.zeros(len(side), int), classes=UNLABELLED) for side in sides]
    classes = pd.Index(np.concatenate([side.classes.astype(object) for side in sides])).unique()
    places = [classes.get_indexer(side.classes.astype(object)) for side in sides]
    return [
        replace(each, labels=own[each.labels], classes=classes.to_numpy())
        for each, own in zip(sides, places, strict=True)
    ]


def judge_of(
    kind: type[AnyJudge], sides: Mapping[str, Arrays], most: int, own: Mapping[str, Metric], **more: Any
) -> tuple[AnyJudge, Arrays]:
    """A judge with at `most` so many folds, and the synthetic samples in its classes.

    `sides` are `real`, `synthetic`, and perhaps `train`. Without that, the tool is taken to have seen the real ones.
    """
    for setting, side in sides.items():
        check_like_real(side, sides["real"], setting)
    real, fakes, *given = in_common_classes(list(sides.values()))
    learnt = given[0] if given else real
    real = real.in_classes_of(fakes).in_classes_of(learnt)
    counts = [min(map(len, each.channels())) for each in (real, fakes.in_classes_of(real))]
    if min(counts) < MIN_SAMPLES:
        raise UserError(
            f"Scoring needs {MIN_SAMPLES} complete samples on each side, in classes that they share. "
            f"The real side has {counts[0]}, and the synthetic side {counts[1]}."
        )
    groups, places = np.unique(real.groups, return_inverse=True)
    # Folds that shared their samples would agree, and pass that off as a narrow interval.
    folds = min(most or JUDGING_FOLDS, -(-counts[0] // GROUP_SIZE) // MIN_FOLD_GROUPS, len(groups))
    fields: dict[str, Any] = {
        "held_out": bool(given) and not _shares_samples(real, learnt),
        "decimals": decimals_of(real),
    }
    learnt = replace(learnt, names=real.names).in_no_fold()
    return kind(real=replace(real, folds=places % folds), learnt=learnt, folds=folds, own=own, **fields | more), fakes


def _shares_samples(real: Arrays, train: Arrays) -> bool:
    seen = {sample.tobytes() for sample in train.values}
    return sum(sample.tobytes() in seen for sample in real.values) > MAX_SHARED * len(real)


def shuffled(fakes: Arrays, fold: int) -> Arrays:
    return fakes[np.random.default_rng(fold).permutation(len(fakes))]


def outside_tasks(judge: Judge, fakes: Arrays) -> Iterator[Task]:
    """Each fold searches its own share for copies, so that every sample is counted once."""
    for fold in range(judge.folds):
        yield from judge.baseline_tasks(fold)
        yield from judge.tasks(Entrant("synthetic", fold), shuffled(fakes, fold), fakes[fold :: judge.folds])


def score_arrays(given: Mapping[str, Any], folds: int, own: Mapping[str, Metric]) -> Scored:
    judge, fakes = judge_of(Judge, {setting: arrays_in(data, setting) for setting, data in given.items()}, folds, own)
    scores = judge.table(outside_tasks(judge, fakes))
    return Scored(ARRAYS.written(scores), scores_report(scores, ARRAYS, judge.real.title))
