"""A user's metrics. They are arguments of a call and are never stored, so that no workdir can name code to run."""

import inspect
import math
import numbers
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from cgan_jax.arrays import Arrays
from cgan_jax.errors import UserError
from cgan_jax.evaluation.metrics import Metric, MetricFunction
from cgan_jax.evaluation.scores import Rubric, own_metric

OwnMetrics: TypeAlias = MetricFunction | str | Sequence[MetricFunction | str]


def own_metrics(given: OwnMetrics, rubric: Rubric, report: bool = True) -> dict[str, Metric]:
    """By name, from functions of `(train, test, fake)` or their `module:name`. A function may state its `ideal`."""
    metrics = {}
    for each in [given] if isinstance(given, str) or callable(given) else given:
        function = _imported(each) if isinstance(each, str) else each
        name = getattr(function, "__name__", "")
        if not callable(function) or not name.isidentifier():
            raise UserError(f"`metrics` takes functions that `def` gave a name, and {each} is none.")
        if name in metrics or not rubric.is_free_name(name):
            raise UserError(f"The tables of scores have a use for the name {name}. Give your metric another.")
        ideal = getattr(function, "ideal", math.nan)
        if not isinstance(ideal, numbers.Real):
            raise UserError(f"{name}.ideal must be a number: the best value, or math.inf where more is better.")
        _check_arguments(function)
        metrics[name] = own_metric(float(ideal))._replace(function=partial(_measure, function))
    if metrics and not report:
        raise UserError("Without the report nothing is scored. Give `metrics` to `evaluate` later.")
    return metrics


def _imported(name: str) -> Any:
    from cgan_jax.plugins import find_part  # it imports JAX, which scoring another tool's data does without

    if not re.fullmatch(r"[\w.]+:[\w.]+", name):
        raise UserError(f"`metrics` takes a function as module:name, such as mine:daily_peak, not {name}.")
    return find_part("metrics", name, None)


def _check_arguments(function: Callable[..., Any]) -> None:
    """Before a long training."""
    try:
        inspect.signature(function).bind("train", "test", "fake")
    except (TypeError, ValueError) as error:
        raise UserError(f"The metric {function.__name__} must take three arguments: train, test and fake.") from error


def _measure(function: MetricFunction, *sides: Arrays) -> float:
    copies = [each[np.arange(len(each))] for each in sides]  # other metrics read the same arrays meanwhile
    try:
        return float(function(*copies))
    except Exception as error:  # the user's function may raise anything
        raise UserError(
            f"The metric {function.__name__} gave no single number ({type(error).__name__}: {error}). "
            "Mend it and repeat the command: nothing is trained twice."
        ) from error
