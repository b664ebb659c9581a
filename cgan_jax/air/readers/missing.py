"""What to say when a station, a quantity or a row that was asked for is not there."""

import contextlib
import re
from collections.abc import Collection, Iterator, Sequence

from cgan_jax.air.readers.scanning import Contents
from cgan_jax.air.readers.wanted import comparable
from cgan_jax.errors import SETTING, UserError, listing, suggestion


def choice(setting: str, names: Sequence[str]) -> str:
    """The way out, among what is there."""
    if len(names) == 1:
        return f"There is only {names[0]}. Take it with `{setting}={names[0]!r}`."
    if not names:
        return "Nothing else there is an hourly quantity either. Check the files."
    return f"Choose {'' if setting == 'covariates' else 'one '}with `{setting}`: {listing(names, 60)}."


def unmet_conditions(*sources: Contents, strict: bool) -> list[str]:
    """A condition of `where` holds for the tables that have its column, and a value that no row has is a mistake.

    Files that share the conditions with others are not `strict`: they need not have every column or value, and
    sentences on the values that they lack are returned.
    """
    sentences = []
    for column, text in sources[0].wanted.conditions.items():
        seen = [set().union(*(table.selection.seen.get(column, ()) for table in source.tables)) for source in sources]
        if strict and not any(seen) and not sources[0].refused:
            raise UserError(f"`where` names the column {column}, which no table has. Check its spelling.")
        for texts in filter(None, seen):
            if not any(sources[0].wanted.meets(column, cell) for cell in texts):
                raise _no_row(column, text, texts)
        written = set(map(comparable, every := set().union(*seen)))
        for value in text.split(",") if every and comparable(text) not in written else ():
            if value.strip() and comparable(value) not in written:
                if strict:
                    raise _no_row(column, value.strip(), every)
                sentences.append(f"No row has {column}={value}.")
    return sentences


def _no_row(column: str, value: str, texts: set[str]) -> UserError:
    known = sorted(texts)[:1000]
    return UserError(
        f"No row has {column}={value}.{suggestion(value, known)} Give `where` one of {listing(known, 12)}."
    )


@contextlib.contextmanager
def out_of_reach(settings: Collection[str], way_out: str) -> Iterator[None]:
    """For files that some flags do not reach: a refusal that proposes one keeps its cause, and gets this way out."""
    try:
        yield
    except UserError as error:
        if set(error.settings).isdisjoint(settings):
            raise
        first, *others = re.split(r"(?<=\.) (?=[A-Z`])", str(error))
        cause = [SETTING.sub(r"\1", first)]
        while others and not SETTING.search(others[0]):
            cause.append(others.pop(0))
        raise UserError(" ".join([*cause, way_out])) from error


@contextlib.contextmanager
def beside_the_record() -> Iterator[None]:
    """The flags that name columns are the record's, and reach neither its covariates' files nor its network's."""
    way_out = "Give this file one column of whole times, headed 'date', and head each column of values with its name."
    with out_of_reach(("time_column", "value_column"), way_out):
        yield
