"""The one exception that users see."""

import difflib
import numbers
import re
from collections.abc import Iterable

SETTING = re.compile(r"`([a-z][\w.]*)(?:=([^`]+))?`")  # how a message names one: `train.epochs` or `station='4'`


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the way out.

    It is a `ValueError`. Where the message names a setting, Python shows the keyword, and a command shows its flag.
    """

    @property
    def settings(self) -> list[str]:
        """The names of the settings that the message is about."""
        return [match[1] for match in SETTING.finditer(str(self))]


def printable(text: object) -> str:
    """Without the control characters by which a file could steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", str(text))


def listing(names: Iterable[object], most: int = 30) -> str:
    """Names for a message, cut short when there are many."""
    words = [str(name)[:60] for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")


def count_of(count: int, one: str, several: str = "") -> str:
    """As '1 row' or '1,200 rows'."""
    return f"1 {one}" if count == 1 else f"{count:,} {several or one + 's'}"


def suggestion(typed: str, known: Iterable[str]) -> str:
    """' Did you mean ...?', or nothing when no known name is near."""
    nearest = difflib.get_close_matches(typed, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def check_whole(setting: str, value: object, low: int, high: int) -> None:
    if not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise UserError(f"`{setting}` must be a whole number from {low:,} to {high:,}, not {value}.")
