"""A flag that is given twice never loses a value, and the help explains each."""

import argparse
import importlib
from pathlib import Path

import pytest

from cgan_jax import flags
from cgan_jax.errors import UserError
from cgan_jax.main import MODULES, invocation, parser_of


def options(*arguments):
    return flags.config_of(invocation(["inspect", "example", *map(str, arguments)]).args).data


@pytest.mark.parametrize("name", MODULES)
def test_every_flag_given_twice_keeps_both_values_or_is_refused(name):
    own = argparse.ArgumentParser(add_help=False)
    getattr(importlib.import_module(MODULES[name]), f"{name}_flags")(own)
    required = [each for each in own._actions if each.required]
    for action in own._actions:
        if not action.option_strings or action.nargs == 0:
            continue
        flag, values = action.option_strings[0], list(action.choices or ["11", "22"])[:2]
        others = [word for each in required if each is not action for word in (*each.option_strings[:1], "1")]
        count = action.nargs if isinstance(action.nargs, int) else 1
        twice = [word for value in values for word in (flag, *[value] * count)]
        try:
            kept = str(getattr(invocation([name, *others, *twice]).args, action.dest))
        except UserError as error:
            kept = str(error).partition(f"{flag} takes one value")[2]
        assert all(value in kept for value in values), flag


def test_lists_of_names_are_joined():
    found = options("--pollutant=no2", "--pollutant=o3,co", "--station=4", "--config.data.station=8")
    assert (found.pollutant, found.station) == ("no2,o3,co", "4,8")


def test_a_value_may_be_repeated_but_not_changed_under_either_spelling():
    assert options("--from=2016", "--from", "2016").start == "2016"
    with pytest.raises(UserError, match="both 2016 and 2017"):
        options("--from=2016", "--config.data.start=2017")


def test_a_flag_overrides_a_flagfile(tmp_path):
    (path := tmp_path / "flags").write_text("--from=2016\n--to=2018\n--pollutant=no2\n--where=a=1\n")
    found = options("--flagfile", path, "--from=2017", "--pollutant=o3", "--where=b=2")
    assert (found.start, found.end, found.pollutant, found.where) == ("2017", "2018", "o3", ("a=1", "b=2"))
    path.write_text("--verbosity=0\n")
    assert invocation([f"--flagfile={path}", "assess", "example"]).name == "assess"
    path.write_text("--from=2016\n--from=2017\n")
    with pytest.raises(UserError, match="takes one value"):
        options(f"--flagfile={path}")


def test_none_switches_a_repeatable_field_off():
    found = options("--config.data.where=none", "--config.data.covariate_file=none")
    assert (found.where, found.covariate_file) == (None, None)


@pytest.mark.parametrize("name", MODULES)
def test_the_help_explains_every_flag_and_sets_the_reading_flags_apart(name):
    parser = parser_of(name)
    assert [action.dest for action in parser._actions if not action.help] == []
    own, _, reading = parser.format_help().partition("\nreading files:\n")
    assert "--date-order" not in own
    assert ("--date-order" in reading) == (name not in ("sample", "compare", "folds", "risk"))


def test_the_version_is_that_of_the_citation(capsys):
    with pytest.raises(SystemExit, match="0"):
        invocation(["--version"])
    name, version = capsys.readouterr().out.split()
    assert name == "cgan-jax"
    assert f"version: {version}\n" in (Path(__file__).parents[1] / "CITATION.cff").read_text()
