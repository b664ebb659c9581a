"""Show a result on limit values, whether or not its page could be written."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cgan_jax.commands import flags, terminal
from cgan_jax.errors import UserError, listing

if TYPE_CHECKING:
    import pandas as pd

    from cgan_jax.analyses.limits.assessment import Assessment
    from cgan_jax.analyses.limits.risk import Risk

LEGEND = "A limit is its period and level, in µg/m³ unless it says otherwise, with the times allowed in brackets."
MARKS = "* in breach; ? incomplete, and so not judged; in brackets, the average of years that a limit is judged on."


def skipped_in_words(
    result: "Assessment | Risk", add_arguments: Callable[[argparse.ArgumentParser], None]
) -> dict[str, str]:
    """Why each record was skipped, with settings spelt as the command's flags."""
    add_arguments(parser := flags.Parser())
    return {name: error.worded(parser.spell) for name, error in result.skipped.items()}


def skipped_lines(reasons: Mapping[str, str]) -> list[str]:
    """A line for each reason, with all that it applies to."""
    names: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names.setdefault(reason, []).append(name)
    return [f"Skipped {listing(its_names)}. {reason}" for reason, its_names in names.items()]


def remark_lines(remarks: Mapping[str, list[str]]) -> list[str]:
    return [f"{name}. {' '.join(sentences)}" for name, sentences in remarks.items()]


def show_tables(tables: Iterable[tuple[str, "pd.DataFrame"]]) -> None:
    for title, table in tables:
        terminal.say(title)
        terminal.show_table(table)


def as_json(table: "pd.DataFrame") -> list[dict[str, Any]]:
    return json.loads(table.to_json(orient="records"))


def try_writing(write: Callable[[], None]) -> UserError | None:
    """A result is printed even where nothing can be written, so the failure is kept for `after_writing`."""
    try:
        write()
    except UserError as error:
        return error
    return None


def after_writing(failure: UserError | None, out: Path | None) -> None:
    """A place that the user chose must work. The default one may be read-only."""
    if failure and out:
        raise failure
    if failure:
        aside(f"The page was not written. {failure.worded(flags.Parser().spell)} Name a folder with --out.")


def aside(*lines: str) -> None:
    """To stderr, where they do not get in the way of JSON."""
    for line in lines:
        print(terminal.printable(line), file=sys.stderr)
