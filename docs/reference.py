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
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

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
        "Model sample risk",
        "fit_arrays",
        "ArrayRuns sample apply classes params method scores history",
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
# A guide explains what these hold, so the page only names it.
GUIDES = {
    "Assessment": "assess.md#reading-the-result",
    "Risk": "risk.md#reading-the-result",
    "Filling": "fill.md#reading-the-result",
    "Trend": "trend.md#reading-the-result",
    "Effect": "effect.md#reading-the-result",
    "NetworkResult": "effect.md#a-whole-network",
    "Comparison": "studies.md#read-the-comparison",
    "Arrays": "own-method.md#arrays",
    "Method": "own-method.md#a-whole-method",
    "Batch": "own-method.md#a-whole-method",
    "Hyperparameters": "own-method.md#a-whole-method",
    "SeriesMethod": "own-series-method.md#the-four-functions",
    "Stretches": "own-series-method.md#what-a-batch-holds",
    "Scaling": "own-series-method.md#the-four-functions",
    "PastFeatures": "own-series-method.md#two-optional-functions",
}

Terms = dict[str, str]  # arguments, attributes or flags, each with its meaning


class Docstring(NamedTuple):
    """Google's style, taken apart."""

    summary: str
    remarks: list[str]
    terms: Terms

    @classmethod
    def of(cls, public: Any) -> "Docstring":
        text = re.sub(r"docs/(\w+/[\w-]+\.md)", r"[\1](../\1)", inspect.getdoc(public) or "")
        paragraphs, terms = [], {}
        for paragraph in text.split("\n\n"):
            title, _, body = paragraph.partition(":\n")
            if title in ("Args", "Attributes"):
                for entry in re.split(r"\n(?=\S)", textwrap.dedent(body)):
                    names, meaning = one_line(entry).split(": ", 1)
                    terms[code(names.split(", "))] = meaning
            else:
                paragraphs.append(one_line(f"*{title}:* {body}" if title in ("Returns", "Raises") else paragraph))
        return cls(paragraphs[0], paragraphs[1:], terms)

    def blocks(self, lead: str, common: Terms) -> list[str]:
        return [" ".join([lead, self.summary, *self.remarks]).strip(), bullets(own(self.terms, common))]


def one_line(text: str) -> str:
    return " ".join(text.split())


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def bullets(terms: Terms) -> str:
    return "\n".join(f"- {name}: {meaning}" for name, meaning in terms.items())


def repeated(lists: Iterable[Terms]) -> Terms:
    """The terms that several lists explain in the same words. The page gives them once."""
    counts = Counter(entry for terms in lists for entry in terms.items())
    commonest_last = [entry for entry, count in reversed(counts.most_common()) if count > 1]
    return dict(sorted(dict(commonest_last).items()))


def own(terms: Terms, common: Terms) -> Terms:
    return {name: meaning for name, meaning in terms.items() if common.get(name) != meaning}


def find(name: str) -> Any:
    return getattr(pkgutil.resolve_name(f"cgan_jax.{RESULTS[name]}") if name in RESULTS else cgan_jax, name)


def python_blocks() -> Iterator[str]:
    entries = [entry.split() for section in PUBLIC.values() for entry in section]
    explained = [(find(name), members) for name, *members in entries if name not in GUIDES]
    everything = [each for public, members in explained for each in (public, *(getattr(public, m) for m in members))]
    common = repeated(Docstring.of(each).terms for each in everything if inspect.isfunction(each))
    yield from ["## Common arguments", "They mean this wherever an entry does not say otherwise.", bullets(common)]
    for section, section_entries in PUBLIC.items():
        yield f"## {section}"
        for name, *members in map(str.split, section_entries):
            yield f"### `{name}`"
            yield from in_brief(name, members) if name in GUIDES else in_full(name, members, common)


def in_full(name: str, members: list[str], common: Terms) -> Iterator[str]:
    public = find(name)
    if inspect.isfunction(public) or name in CONSTRUCTED:
        yield f"`{call(name, public)}`"
    yield from Docstring.of(public).blocks("", in_signature(public, common))
    for member in members:
        found = getattr(public, member)
        yield from Docstring.of(found).blocks(f"`{name}.{call(member, found)}`:", in_signature(found, common))


def in_signature(public: Any, terms: Terms) -> Terms:
    """An argument that hides in `**options` must be listed, however common it is."""
    named = inspect.signature(public).parameters if inspect.isfunction(public) else {}
    return {name: meaning for name, meaning in terms.items() if name.strip("`") in named}


def in_brief(name: str, members: list[str]) -> Iterator[str]:
    public = find(name)
    docstring = Docstring.of(public)
    held = [*docstring.terms, *(f"`{call(member, getattr(public, member))}`" for member in members)]
    yield f"{docstring.summary} It has {', '.join(held)}. See [the guide](../guides/{GUIDES[name]})."


def call(name: str, public: Any) -> str:
    """Without the annotations, which name private types. The docstring says what each argument takes."""
    if not callable(public):
        return name
    parameters = inspect.signature(public).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def command_blocks() -> Iterator[str]:
    parsers = {name: parser_of(name) for names in GROUPS.values() for name in names}
    common = repeated(flag_terms(parser._action_groups[1]._group_actions) for parser in parsers.values())
    headings = {flags.READING_GROUP: "Reading flags", LIMITS_GROUP: "Limit flags"}
    shared = {}  # groups of flags that several commands have
    for audience, names in GROUPS.items():
        yield f"## For {audience}"
        for name in names:
            parser = parsers[name]
            positionals, options, *groups = parser._action_groups
            terms = flag_terms([*positionals._group_actions, *options._group_actions])
            yield from [f"### `{name}`", f"`{parser.usage}`", str(parser.description), bullets(own(terms, common))]
            also = [f"[{flag}](#common-flags)" for flag in terms if flag not in own(terms, common)]
            for group in groups:
                title, listed = str(group.title), bullets(flag_terms(group._group_actions))
                if title in headings:
                    shared[title] = listed
                    also.append(f"the [{headings[title].lower()}](#{headings[title].lower().replace(' ', '-')})")
                else:
                    yield from [f"**{title[0].upper()}{title[1:]}**", listed]
            if also:
                yield f"It also takes {', '.join(also)}."
    yield from ["## Common flags", bullets(common)]
    for title, heading in headings.items():
        yield from [f"## {heading}", f"These are for {title}.", shared[title]]


def flag_terms(actions: Iterable[argparse.Action]) -> Terms:
    terms = {}
    for action in actions:
        if action.help != argparse.SUPPRESS and not {"--help", "--helpfull"} & set(action.option_strings):
            if isinstance(action.metavar, tuple):
                spelt = " ".join([*action.option_strings, *action.metavar])
            else:
                spelt = "=".join(filter(None, [*action.option_strings, action.metavar]))
            terms[f"`{spelt}`"] = re.sub(r"(?<!\S)--[\w-]+", r"`\g<0>`", str(action.help).replace("%%", "%"))
    return terms


def pages() -> dict[Path, str]:
    texts = {}
    for name, blocks in {"python.md": python_blocks(), "commands.md": command_blocks()}.items():
        introduction = (FOLDER / name).read_text("utf-8").partition(MARK)[0]
        texts[FOLDER / name] = "\n\n".join([introduction + MARK.strip(), *filter(None, blocks)]) + "\n"
    return texts


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
