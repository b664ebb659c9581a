"""Judge every station's measured years against the limit values. No training is needed."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from cgan_jax.commands import flags, terminal, verdicts

if TYPE_CHECKING:
    from cgan_jax.analyses.limits.assessment import Assessment

DEFAULT_FOLDER = Path("runs", "assessment")
MOST_REMARKS = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or zips; or `madrid`, or `example`")
    parser.add_argument(
        "--out", type=flags.path, metavar="DIR", help=f"for the page and the CSV (default: {DEFAULT_FOLDER})"
    )
    parser.add_argument("--json", action="store_true", help="print a row for each station, pollutant, year and limit")
    flags.add_overwrite_flag(parser)
    flags.add_limit_flags(parser)
    flags.add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    from cgan_jax.analyses.limits.assessment import assess_source
    from cgan_jax.analyses.limits.choice import Choice
    from cgan_jax.analyses.limits.page import write_page
    from cgan_jax.output.files import check_replaceable

    page = (args.out or DEFAULT_FOLDER) / "assessment.html"
    check_replaceable([page, page.with_suffix(".csv")], args.overwrite)
    choice = Choice.of(args.standard, flags.own_limits(args))
    assessment = assess_source(args.files, flags.config_of(args).data, choice)
    failure = verdicts.try_writing(lambda: write_page(assessment, page, args.overwrite))

    skipped = verdicts.skipped_in_words(assessment, add_arguments)
    caveats = [*assessment.notes, *verdicts.skipped_lines(skipped)]
    if args.json:
        terminal.show_json(verdicts.as_json(assessment.table))
        verdicts.aside(*_remarks(assessment), *caveats)
    else:
        _show(assessment, caveats)
    verdicts.after_writing(failure, args.out)
    if not failure:
        say = verdicts.aside if args.json else terminal.say
        say(f"Page: {page}", f"Table: {page.with_suffix('.csv')}")


def _remarks(assessment: "Assessment") -> list[str]:
    """Nearly every record has some invalid hours. Of many, only those with more to say are printed."""
    if len(assessment.remarks) <= MOST_REMARKS:
        return verdicts.remark_lines(assessment.remarks)
    notable = {name: remarks for name, remarks in assessment.remarks.items() if name not in assessment.routine}
    others = len(assessment.remarks) - len(notable)
    return [*verdicts.remark_lines(notable), f"The page says what was left out of {others} more records."]


def _show(assessment: "Assessment", caveats: list[str]) -> None:
    """The answer comes last, where a terminal leaves it in view."""
    from cgan_jax.analyses.limits import tables
    from cgan_jax.analyses.limits.answers import assessment_answers

    several = assessment.table["station"].nunique(dropna=False) > 1
    tables_of = tables.ranked_tables if several else tables.real_year_tables
    if assessment.remarks:
        terminal.say(*_remarks(assessment), "")
    verdicts.show_tables(tables_of(assessment.table, assessment.definitions))
    terminal.say(verdicts.LEGEND, verdicts.MARKS, "The cut in every hour would have met all the limits in its row.", "")
    if caveats:
        terminal.say(*caveats, "")
    terminal.say(*assessment_answers(assessment), assessment.credit)
