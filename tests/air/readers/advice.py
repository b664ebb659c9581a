"""Follow the advice of a refusal, as a user would."""

import ast
import dataclasses
import re

from cgan_jax.config import FIELDS, Config
from cgan_jax.errors import SETTING, UserError

# They stand for a name that only the user can give.
PLACEHOLDERS = re.compile(r"\b(DATE|HOUR|TIME|COLUMN|VALUE|NAME)\b")


def proposals(error, options):
    """Each way out that names a flag and its value, or lists the values, as changed options."""
    for found in SETTING.finditer(str(error)):
        name, after = found[1], str(error)[found.end() :]
        value = ast.literal_eval(found[2] or "None")
        if value is None and (listed := re.match(r": (.+?)(?:, |\.$|\. )", after)):
            value = listed[1]
        if f"data.{name}" not in FIELDS:
            continue
        if after.endswith("Leave it out."):
            yield dataclasses.replace(options, **{name: None})
        elif value is not None and not PLACEHOLDERS.search(str(value)):
            value = [*(options.where or ()), value] if name == "where" else value
            yield Config(options).override({f"data.{name}": value}).data


def following_advice(read):
    """`read`, but a refusal fails the test if its advice leads back to it, or to a refusal of the advice itself."""

    def checked(source, options):
        try:
            return read(source, options)
        except UserError as refusal:
            assert not re.search(r"Choose one with \S+: [^,]*\.$", str(refusal)), f"A choice of one: {refusal}"
            for advised in proposals(refusal, options):
                assert advised != options, f"The advice is what was given: {refusal}"
                _assert_further(read, source, advised, refusal)
            raise

    return checked


def _assert_further(read, source, advised, refusal):
    try:
        read(source, advised)
    except UserError as then:
        is_circle = str(then) == str(refusal) or set(then.settings) & set(refusal.settings)
        assert not is_circle, f"Following '{refusal}' leads to '{then}'"
