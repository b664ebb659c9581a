"""Write the manual's two generated pages, from the docstrings and from the commands' help.

    python docs/reference.py

They are committed as plain Markdown, so that they can be read without building the site. Each page's introduction,
down to `MARK`, is written by hand and is kept.
"""

import argparse
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cgan_jax
from cgan_jax import flags
from cgan_jax.air.commands import LIMITS_GROUP
from cgan_jax.main import GROUPS, parser_of

FOLDER = Path(__file__).with_name("reference")
MARK = "<!-- docs/reference.py writes the rest of this page. -->\n"

# Each entry is a name, and for a class the members that users may rely on.
PUBLIC = {
    "Reading": ["read", "Record to_frame to_series", "Arrays of"],
    "Training and sampling": [
        "fit",
        "load",
        "Model sample risk apply params method scores history",
        "fit_arrays",
        "ArrayRuns sample apply classes params method history",
        "fit_stations",
        "Stations table",
        "Config override",
        "Progress",
        "TensorBoard",
    ],
    "Scoring and comparing": [
        "evaluate",
        "write_folds",
        "Days",
        "study",
        "Slurm",
        "compare",
        "Comparison to_latex write",
    ],
    "Analyses of a network": [
        "assess",
        "Assessment write",
        "risk",
        "Risk level write",
        "write_page",
        "fill",
        "Filling table pieces years exceedances check write",
        "trend",
        "Trend sentence summary write",
        "effect",
        "Effect sentence summary write",
        "NetworkResult sentence table summary write",
    ],
    "Your own method": [
        "Method init step sample draw_noise",
        "Batch",
        "Hyperparameters optimiser averaged",
        "SeriesMethod init step start next_hour past_features draw_noise hour_noise",
        "Stretches",
        "Scaling scaled unscaled",
        "PastFeatures",
        "Hourly",
    ],
    "Errors": ["UserError settings"],
}
# Users receive these and never make them, so `cgan_jax` does not export them.
RESULTS = {
    "Stations": "air.stations",
    "Comparison": "studies.comparison",
    "Assessment": "air.limits.assessment",
    "Risk": "air.limits.risk",
    "Filling": "air.filling.filling",
    "Trend": "air.change.trend",
    "Effect": "air.change.effect",
    "NetworkResult": "air.change.result",
}
CONSTRUCTED = ("Slurm", "TensorBoard", "PastFeatures")  # the classes whose constructors users call


def python_blocks() -> Iterator[str]:
    for section, entries in PUBLIC.items():
        yield f"## {section}"
        for name, *members in map(str.split, entries):
            home = pkgutil.resolve_name(f"cgan_jax.{RESULTS[name]}") if name in RESULTS else cgan_jax
            public = getattr(home, name)
            yield f"### `{name}`"
            if inspect.isfunction(public) or name in CONSTRUCTED:
                yield signature(f"cgan_jax.{name}", public)
            yield from docstring(public)
            for member in members:
                yield f"#### `{name}.{member}`"
                if inspect.isfunction(found := getattr(public, member)) or inspect.ismethod(found):
                    yield signature(member, found)
                yield from docstring(found)


def signature(name: str, function: Any) -> str:
    """Without the annotations, which name private types. The docstring says what each argument takes."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    call = textwrap.fill(f"{name}{inspect.Signature(bare)}", 88, subsequent_indent=" " * (len(name) + 1))
    return f"```text\n{call}\n```"


def docstring(public: Any) -> Iterator[str]:
    """From Google's style to Markdown."""
    text = re.sub(r"docs/(\w+/[\w-]+\.md)", r"[\1](../\1)", inspect.getdoc(public) or "")
    for paragraph in filter(None, text.split("\n\n")):
        title, _, body = paragraph.partition(":\n")
        if title in ("Args", "Attributes"):
            yield "**Arguments**" if title == "Args" else "**Attributes**"
            entries = (entry.split(": ", 1) for entry in re.split(r"\n(?=\S)", textwrap.dedent(body)))
            yield bullets((names.split(", "), meaning) for names, meaning in entries)
        elif title in ("Returns", "Raises"):
            yield f"**{title}.** {' '.join(body.split())}"
        else:
            yield paragraph


def bullets(entries: Iterable[tuple[list[str], str]]) -> str:
    return "\n".join(f"- `{'`, `'.join(names)}`: {' '.join(meaning.split())}" for names, meaning in entries)


def command_blocks() -> Iterator[str]:
    shared = {}  # groups of flags that several commands have, and that the page gives once
    headings = {flags.READING_GROUP: "Reading flags", LIMITS_GROUP: "Limit flags"}
    for audience, names in GROUPS.items():
        yield f"## For {audience}"
        for name in names:
            parser = parser_of(name)
            yield from [f"### `{name}`", str(parser.description), f"```text\n{parser.usage}\n```"]
            positionals, options, *groups = parser._action_groups
            yield flag_table([*positionals._group_actions, *options._group_actions])
            links = []
            for group in groups:
                title, table = str(group.title), flag_table(group._group_actions)
                if title in headings:
                    shared[title] = table
                    links.append(f"the [{headings[title].lower()}](#{headings[title].lower().replace(' ', '-')})")
                else:
                    yield from [f"**{title[0].upper()}{title[1:]}**", table]
            if links:
                yield f"It also takes {' and '.join(links)}."
    for title, heading in headings.items():
        yield from [f"## {heading}", f"These are for {title}.", shared[title]]


def flag_table(actions: Iterable[argparse.Action]) -> str:
    rows = [["Argument", "Meaning"], ["---", "---"]]
    for action in actions:
        if action.help != argparse.SUPPRESS and not {"--help", "--helpfull"} & set(action.option_strings):
            if isinstance(action.metavar, tuple):
                spelt = " ".join([*action.option_strings, *action.metavar])
            else:
                spelt = "=".join(filter(None, [*action.option_strings, action.metavar]))
            meaning = re.sub(r"(?<!\S)--[\w-]+", r"`\g<0>`", str(action.help).replace("%%", "%"))
            rows.append([f"`{spelt}`", meaning])
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


def pages() -> dict[Path, str]:
    texts = {}
    for name, blocks in {"python.md": python_blocks(), "commands.md": command_blocks()}.items():
        introduction = (FOLDER / name).read_text("utf-8").partition(MARK)[0]
        texts[FOLDER / name] = "\n\n".join([introduction + MARK.strip(), *blocks]) + "\n"
    return texts


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
