"""Show what is understood of a record, before any training."""

import argparse
import contextlib
import sys
from pathlib import Path

from cgan_jax.commands import flags, terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or zips; or `madrid`, or `example`")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write the measured hours as CSV or Parquet")
    parser.add_argument("--overwrite", action="store_true", help="let --out replace a file that has other content")
    flags.add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    from cgan_jax.readers.reading import read_record
    from cgan_jax.records.summary import describe, summarise
    from cgan_jax.storage.exports import check_name, write_table

    options = flags.config_of(args).data
    if args.out:
        check_name(args.out, args.files)
    record = read_record(args.files, options)
    if args.out:
        rows = write_table(args.out, [record.to_series().reset_index()], args.overwrite)
    if args.json:
        terminal.show_json(summarise(record, options))
    else:
        terminal.show_pairs(describe(record, options))
    if args.out:
        with contextlib.redirect_stdout(sys.stderr if args.json else sys.stdout):
            terminal.say_written(args.out, rows, record)
