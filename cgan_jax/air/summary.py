"""What was understood of a record, as `inspect` and the report show it."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from cgan_jax.air.anomalies import describe_spikes
from cgan_jax.air.calendar import CLASS_NAMES
from cgan_jax.air.channel import OUTSIDE, Channel, by_day, calendar_years
from cgan_jax.air.days import days_of, measured_hours
from cgan_jax.air.names import pretty_unit
from cgan_jax.air.record import Record
from cgan_jax.config import DataConfig
from cgan_jax.errors import count_of, listing


def left_out(channel: Channel) -> list[str]:
    """Sentences on the numbers that the files hold and the channel does not, to repeat beside any verdict."""
    if not channel.origin.lost:
        return []
    return [f"Left out in reading: {_counted(channel.origin.lost)}.", *map(as_sentence, channel.origin.stuck_runs)]


def remarks(channel: Channel) -> list[str]:
    """What bears on its counts: the files that were joined, the hours that were left out or filled, and spikes."""
    hours = channel.to_series()
    if len(channel.daily):  # each counts once
        hours = hours[(hours.index.hour == 0) | ~hours.index.normalize().isin(channel.daily)]
    sentences = [channel.origin.joined, *left_out(channel), describe_spikes(hours)]
    if channel.origin.neighbours:
        share = channel.measured.sum() / channel.values.count()
        sentences.append(f"{share:.0%} of its hours were measured; the rest were filled from neighbouring stations.")
    return [sentence for sentence in sentences if sentence]


def common_notes(channels: Sequence[Channel]) -> list[str]:
    """The reader's notes that hold for all these channels, as those on the files do. Each is a whole sentence."""
    first = channels[0].origin
    shared = [note for note in first.notes if all(note in other.origin.notes for other in channels)]
    notes = [as_sentence(note) for note in shared if note not in first.stuck_runs]
    if outside := sum(channel.origin.dropped.get(OUTSIDE, 0) for channel in channels):
        notes.append(f"Left out, {OUTSIDE}: {outside:,}.")
    return notes


def shared_lines(lines: Mapping[str, Sequence[str]]) -> list[str]:
    """Each station's lines, said once: after the stations that they are about, unless that is all of them."""
    stations: dict[str, list[str]] = {}
    for label, own in lines.items():
        for line in dict.fromkeys(own):
            stations.setdefault(line, []).append(label)
    return [line if len(labels) == len(lines) else f"{listing(labels)}: {line}" for line, labels in stations.items()]


def credit_line(channels: Iterable[Channel]) -> str:
    """The lines that the licences of their data ask for, each once."""
    return " ".join(dict.fromkeys(channel.origin.credit for channel in channels if channel.origin.credit))


def as_sentence(note: str) -> str:
    """Those of a stored workdir may lack their full stop."""
    return f"{note.removesuffix('.')}."


def _counted(counts: dict[str, int]) -> str:
    return "; ".join(f"{reason}: {count:,}" for reason, count in counts.items())


def summarise(channel: Channel, config: DataConfig) -> dict[str, Any]:
    """Plain values, ready for JSON. Up to `capture_by_year` they count measured hours only.

    Daily means are counted apart. Only where there is nothing else are the period, mean and highest value theirs.
    """
    origin, means = channel.origin, channel.values[channel.daily]
    every, channel = channel.to_series(), channel.without_daily_means()
    hours = channel.to_series()
    shown = hours if hours.count() else every
    filled = channel.fill_gaps(config.fill_hours) if channel.values.count() == hours.count() else channel
    days = days_of(Record((filled,)), config)
    return {
        "layout": origin.layout,
        "synthetic": origin.synthetic,
        "pollutant": channel.quantity,
        "station": channel.station,
        "station_name": origin.station_name,
        "unit": channel.unit,
        "clock": channel.clock,
        "stamp": origin.stamp,
        "first_hour": str(shown.first_valid_index()),
        "last_hour": str(shown.last_valid_index()),
        "days": origin.days,
        "valid_hours": int(hours.count()),
        "complete_days": len(by_day(hours).dropna()),
        "daily_means": len(means),
        "mean": float(shown.mean()),
        "max": float(shown.max()),
        "max_hour": str(shown.idxmax()),
        "spikes": describe_spikes(hours if hours.count() else means),
        "capture": float(shown.notna().mean()),
        "capture_by_year": {str(year): float(share) for year, share in calendar_years(shown)["capture"].items()},
        "filled_hours": int(filled.values.count() - hours.count()),
        "usable_days": len(days),
        "usable_days_with_filled_hours": int((measured_hours(days, filled) < 24).sum()),
        "usable_days_by_class": dict(zip(CLASS_NAMES, days.counts.tolist(), strict=True)),
        "stations": origin.stations,
        "pollutants": origin.pollutants,
        "roles": origin.roles,
        "dropped": origin.dropped,
        "notes": origin.notes,
    }


def describe(channel: Channel, config: DataConfig) -> list[tuple[str, str]]:
    """The summary as labelled lines of text."""
    s, unit = summarise(channel, config), pretty_unit(channel.unit)
    patched, usable = s["usable_days_with_filled_hours"], s["usable_days"]
    days = f"{usable:,}, of which {patched:,} ({patched / max(usable, 1):.0%}) have a filled hour; "
    days += f"{len(channel.values) // 24 - usable:,} left out"
    if usable < config.min_days:
        days += f". Training needs {config.min_days}; a network of neighbours can extend a short record"
    seasons = f"{config.hemisphere or 'north'}ern seasons from day {config.season_start} of the month"
    holidays = f"holidays of {config.holidays}" if config.holidays else "no holidays"
    stamp = "taken as the start of each hour; if they mark its end, declare that stamp"
    measured = count_of(s["valid_hours"], "hour")
    lines = {
        "Record": channel.title,
        "Station's name": s["station_name"],
        "Layout": s["layout"],
        "Stations in the files": listing(s["stations"]),
        "Quantities": listing(s["pollutants"]),
        "Unit": unit if channel.unit else "unknown, until it is declared",
        "Clock": channel.clock or "unknown, so times are taken as written until it is declared",
        "The file's times": f"the {s['stamp']} of each hour" if s["stamp"] else stamp,
        "Period": f"{s['first_hour'][:16]} to {s['last_hour'][:16]}, {count_of(s['days'], 'day')} in the files",
        "Measured": f"{measured} ({s['capture']:.1%}), {count_of(s['complete_days'], 'complete day')}",
        "Daily means": s["daily_means"] and f"{s['daily_means']:,}, which only assess, trend and effect take",
        "Data capture": ", ".join(f"{year}: {share:.0%}" for year, share in s["capture_by_year"].items()),
        "Values": f"mean {s['mean']:.5g}, highest {s['max']:.5g} at {s['max_hour'][:16]} ({unit})",
        "Spikes": s["spikes"],
        "Filled": count_of(s["filled_hours"], "hour"),
        "Usable days": days,
        "Calendar": f"{seasons}; {holidays}",
        "By class": ", ".join(f"{name} {count}" for name, count in s["usable_days_by_class"].items()),
        "Dropped": _counted(s["dropped"]) or "nothing",
        "Notes": "\n".join(s["notes"]),
        "Credit": channel.origin.credit,
    }
    of_hours = (
        () if s["valid_hours"] else ("The file's times", "Measured", "Filled", "Usable days", "Calendar", "By class")
    )
    return [(label, text) for label, text in lines.items() if text and label not in of_hours]


def summarise_covariates(covariates: Record, channel: Channel) -> dict[str, dict[str, Any]]:
    """Plain values for each covariate. Its `coverage` is the share of the record's measured hours that have it."""
    measured = channel.values.index[channel.measured]
    return {
        str(name): {
            "unit": covariates.units[str(name)],
            "angle": name in covariates.angles,
            "valid_hours": int(hours.count()),
            "first_hour": str(hours.first_valid_index()),
            "last_hour": str(hours.last_valid_index()),
            "min": float(hours.min()),
            "max": float(hours.max()),
            "coverage": float(covariates.values[name].reindex(measured).notna().mean()),
        }
        for name, hours in covariates.without_calms().items()
    }


def describe_covariates(covariates: Record, channel: Channel) -> list[tuple[str, str]]:
    """A labelled line of text for each covariate, and the notes."""
    lines = []
    for name, s in summarise_covariates(covariates, channel).items():
        unit = "a direction" if s["angle"] else pretty_unit(s["unit"])
        values = f"{s['min']:.5g} to {s['max']:.5g} ({unit})"
        period = f"{s['first_hour'][:16]} to {s['last_hour'][:16]}"
        lines.append((f"Covariate {name}", f"{values}; {period}; in {s['coverage']:.1%} of the measured hours"))
    if covariates.notes:
        lines.append(("Notes", "\n".join(covariates.notes)))
    return lines


def summarise_record(record: Record, config: DataConfig) -> dict[str, Any]:
    """The first pollutant's summary; with `records`, which has each one's, and `covariates`, where there are any."""
    summaries = [summarise(channel, config) for channel in record.targets]
    summary = dict(summaries[0])
    if len(summaries) > 1:
        summary |= {"records": summaries, "shared_hours": len(record.to_frame().dropna())}
    if record.covariates:
        summary["covariates"] = summarise_covariates(record.covariates, record.targets[0])
        summary["notes"] = [*summary["notes"], *record.covariates.notes]
    return summary


def summarise_stations(channels: Sequence[Channel]) -> list[dict[str, Any]]:
    """Plain values for each station. Its channels must follow one another."""
    stations = []
    for station, group in groupby(channels, lambda channel: channel.station):
        own = list(group)
        pollutants: dict[str, dict[str, Any]] = {
            channel.quantity: {
                "unit": channel.unit,
                "first_hour": str(channel.values.first_valid_index()),
                "last_hour": str(channel.values.last_valid_index()),
                "valid_hours": int(channel.measured.sum()) - 24 * len(channel.daily),
                "daily_means": len(channel.daily),
            }
            for channel in own
        }
        stations.append(
            {
                "station": station,
                "station_name": own[0].origin.station_name,
                "first_hour": min(each["first_hour"] for each in pollutants.values()),
                "last_hour": max(each["last_hour"] for each in pollutants.values()),
                "pollutants": pollutants,
            }
        )
    return stations
