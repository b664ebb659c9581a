"""The command `inspect`."""

import argparse
import contextlib
import sys
from typing import TYPE_CHECKING

from cgan_jax import flags, terminal
from cgan_jax.errors import count_of, listing

if TYPE_CHECKING:
    from cgan_jax.air.readers.reading import Reading
    from cgan_jax.air.record import Record
    from cgan_jax.config import DataConfig


def inspect_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or zips; or `madrid`, or `example`")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--out", type=flags.path, metavar="FILE", help="write the measured hours as CSV or Parquet")
    flags.add_overwrite_flag(parser)
    flags.add_config_flags(parser)


def inspect(args: argparse.Namespace) -> None:
    """Show what is understood of a record, before any training."""
    from cgan_jax.air.calendar import Calendar
    from cgan_jax.air.readers.reading import SeveralStations, read_files
    from cgan_jax.output.tables import check_name

    options = flags.config_of(args).data
    Calendar.of(options).check_region()
    if args.out:
        check_name(args.out)
    lists_all = options.all_stations and not args.out
    reading = read_files(args.files, options, one_station=not lists_all, takes_days=not args.out)
    if lists_all:
        return _list_stations(args, reading)
    try:
        record = reading.record()
    except SeveralStations:
        if args.out:
            raise
        return _list_stations(args, reading)
    return _show(args, options, record)


def _show(args: argparse.Namespace, options: "DataConfig", record: "Record") -> None:
    from cgan_jax.air.record import measured_table
    from cgan_jax.air.summary import describe, describe_covariates, summarise_record
    from cgan_jax.output.tables import write_table

    rows = write_table(args.out, [measured_table(record)], args.overwrite) if args.out else 0
    if args.json:
        terminal.show_json(summarise_record(record, options))
    else:
        blocks = [
            [*describe(channel, options), ("Read as", "\n".join(channel.origin.roles))] for channel in record.targets
        ]
        if record.covariates:
            blocks.append(describe_covariates(record.covariates, record.targets[0]))
        blocks[-1] += _open_questions(record)
        lines = [line for block in blocks for line in [("", ""), *block]][1:]
        terminal.show_pairs([(label, flags.respelled(text)) for label, text in lines])
    if args.out:
        with contextlib.redirect_stdout(sys.stderr if args.json else sys.stdout):
            terminal.say(f"Wrote {count_of(rows, 'row')} to {args.out}: {record.in_brief}.")


def _open_questions(record: "Record") -> list[tuple[str, str]]:
    """The flags for what the files leave unsaid."""
    unsaid = {
        "--unit": any(channel.unit is None for channel in record.targets),
        "--clock": record.clock is None,
        "--stamp=start or --stamp=end": any(each.origin.stamp is None and each.daily.empty for each in record.targets),
    }
    open_flags = [flag for flag, is_open in unsaid.items() if is_open]
    return [("To declare", ", ".join(open_flags))] if open_flags else []


def _list_stations(args: argparse.Namespace, reading: "Reading") -> None:
    import pandas as pd

    from cgan_jax.air.summary import common_notes, summarise_stations

    channels, refused = reading.channels()
    if not channels:
        raise next(iter(refused.values()))
    stations = summarise_stations(channels)
    notes = common_notes(channels)
    causes = {str(subject): flags.respelled(str(error)) for subject, error in refused.items()}
    if args.json:
        return terminal.show_json(
            {"stations": [row["station"] for row in stations], "held": stations, "refused": causes, "notes": notes}
        )
    table = pd.DataFrame(
        {
            "Station": row["station"] or "",
            "Name": row["station_name"] or "",
            "Pollutants": ", ".join(row["pollutants"]),
            "From": row["first_hour"][:10],
            "To": row["last_hour"][:10],
        }
        for row in stations
    )
    terminal.show_table(table.loc[:, (table != "").any()])
    for cause in dict.fromkeys(causes.values()):
        terminal.say(f"Not read, {listing((label for label in causes if causes[label] == cause), 10)}: {cause}")
    if notes:
        terminal.say(*map(flags.respelled, notes))
    if len(stations) > 1 and channels[0].origin.stations:
        terminal.say("Choose one with --station.")
    elif len(stations) > 1:
        terminal.say("The files name no station. If all are of one, say so with --station=NAME.")
    return None
