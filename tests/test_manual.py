"""Where the manual repeats the code, they agree. The site's strict build, in launch.sh, checks its links."""

import ast
import inspect
import pydoc
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import cgan_jax
from cgan_jax.config import FIELDS, load_config
from docs import reference

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / name).read_text("utf-8")


def test_every_field_is_listed_with_its_value_in_each_recipe():
    text = page("docs/reference/configuration.md")
    assert set(re.findall(r"`((?:data|model|train)\.\w+)`", text)) == set(FIELDS)
    rows = re.findall(r"(?m)^\| `(\w+\.\w+)` \| (\S+) \| (\S+) \| (\S+) \|", text)
    assert {row[0] for row in rows} == {name for name, field in FIELDS.items() if "help" not in field.metadata}
    for column, recipe in enumerate(("default", "no2", "hourly"), 1):
        listed = cgan_jax.Config().override({row[0]: row[column] for row in rows})
        assert listed == load_config(f"configs/{recipe}.py")


def test_the_architecture_names_every_top_level_file_and_no_file_that_is_gone():
    named = set(re.findall(r"\w+\.py\b", page("docs/reference/architecture.md")))
    assert named >= {path.name for path in ROOT.glob("cgan_jax/[!_]*.py")}
    assert named <= {path.name for path in [*ROOT.glob("cgan_jax/**/*.py"), *ROOT.glob("configs/*.py")]}


def test_the_reference_is_up_to_date():
    for path, text in reference.pages().items():
        assert path.read_text("utf-8") == text, "run: python docs/reference.py"


def test_the_reference_has_the_public_names_and_each_has_a_docstring():
    listed = {entry.split()[0] for entries in reference.PUBLIC.values() for entry in entries}
    assert listed - set(reference.RESULTS) == set(cgan_jax.__all__)
    for name, *members in (entry.split() for entries in reference.PUBLIC.values() for entry in entries):
        public = reference.find(name)
        assert all(inspect.getdoc(each) for each in (public, *(getattr(public, member) for member in members))), name


def test_the_reference_explains_a_common_argument_once_and_names_it_wherever_it_is_taken():
    commands, python = page("docs/reference/commands.md"), page("docs/reference/python.md")
    assert "`--overwrite`" in commands.partition("### `sample`")[2].partition("###")[0]
    assert commands.count("also replace files") == 1
    assert "- `standard`" in python.partition("### `risk`")[2].partition("###")[0]  # it hides in **options
    assert "- `standard`" not in python.partition("### `assess`")[2].partition("###")[0]


def test_the_site_refuses_a_dead_link_a_dead_anchor_and_a_page_that_the_index_lacks(tmp_path):
    (tmp_path / "index.md").write_text("# Index\n\n## Guides\n\n- [A](a.md)\n")
    (tmp_path / "a.md").write_text("# A\n\n[Good](index.md#guides), [bad](index.md#moved), [bad](gone.md)\n")
    (tmp_path / "stray.md").write_text("# Stray\n")
    command = [sys.executable, "-m", "sphinx", "-qW", "-b", "dummy", "-c", ROOT / "docs", tmp_path, tmp_path / "site"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("WARNING")) == (1, 3)
    assert all(name in done.stderr for name in ("moved", "gone.md", "stray.md"))


@pytest.mark.parametrize("name", cgan_jax.__all__)
def test_help_fits_one_screen_for_a_function_and_three_for_a_class(name):
    """A screen has 60 lines of 120 characters. What a class has from Python's own types is not counted."""
    public = getattr(cgan_jax, name)
    text = pydoc.render_doc(public, renderer=pydoc.plaintext)
    # Python 3.13 gives each parameter of a long signature a line. Joined, it counts the same on every version.
    text = re.sub(r"(?s)\w\(\n.*?\n[ |]*\)", lambda signature: re.sub(r"\n[ |]*", " ", signature[0]), text)
    sections = text.split("-" * 70)
    own = [section for section in sections if "inherited from builtins" not in section]
    lines = [line for section in own for line in section.splitlines() if line.strip(" |")]
    assert max(map(len, lines)) <= 900, "a signature is too long to read"
    assert sum(-(-len(line) // 120) for line in lines) <= (180 if isinstance(public, type) else 60)


def test_the_citation_is_of_this_version():
    assert f"\nversion: {cgan_jax.__version__}\n" in page("CITATION.cff")


def test_the_oldest_versions_tested_are_the_lower_bounds():
    bounds = tomllib.loads(page("pyproject.toml"))["project"]["dependencies"]
    assert {line.replace("==", ">=") for line in page(".github/oldest.txt").splitlines()[1:]} <= set(bounds)


@pytest.mark.parametrize("source", sorted(ROOT.glob("*.md")), ids=lambda path: path.name)
def test_links_from_outside_the_site_lead_somewhere(source):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", source.read_text("utf-8")):
        target = source.parent / file if file else source
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_only_the_commands_spell_a_flag():
    of_commands = {"main", "commands", "inspection", "flags", "terminal", "sample_files"}
    for path in (path for path in ROOT.glob("cgan_jax/**/*.py") if path.stem not in of_commands):
        texts = [node.value for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Constant)]
        assert not [text for text in texts if isinstance(text, str) and re.search(r"(?<!\w)--[a-z]{2}", text)], path
