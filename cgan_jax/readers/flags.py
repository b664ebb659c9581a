"""A column of validity flags to valid or not."""

import pandas as pd

from cgan_jax.readers.layouts import Layout
from cgan_jax.records.names import key

VALID = "v valid validated verified r ratified p provisional ok good"
INVALID = "n i invalid s suspect bad error fault missing cal calibration maintenance"
_MEANINGS = {"": True} | dict.fromkeys(VALID.split(), True) | dict.fromkeys(INVALID.split(), False)
# Under "valid" these are answers; under "flag", yes could as well mean bad.
_ANSWERS = dict.fromkeys(["true", "t", "yes", "y"], True) | dict.fromkeys(["false", "f", "no"], False)


def valid_rows(flags: pd.Series, heading: str, has_value: pd.Series, layout: Layout) -> tuple[pd.Series, list[str]]:
    """Which rows are not flagged invalid; and the codes that are not understood, if they set some values apart."""
    meanings = _MEANINGS | dict(layout.statuses)

    def meaning(flag: str) -> bool | None:
        word = flag.split(" ")[0]  # UK-AIR writes the unit after it
        if "valid" in key(heading) or key(heading) == "measured":
            number = pd.to_numeric(word, errors="coerce")
            if (answer := _ANSWERS.get(key(word), bool(number > 0) if pd.notna(number) else None)) is not None:
                return answer != ("invalid" in key(heading))
        return meanings.get(key(word), True if layout.statuses else None)

    used = flags[has_value].unique()
    unknown = sorted(flag for flag in used if meaning(flag) is None and len(used) > 1)
    return flags.map({flag: meaning(flag) is not False for flag in flags.unique()}).astype(bool), unknown
