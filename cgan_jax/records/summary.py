"""What was understood of a record, as `inspect` and the report show it."""

from typing import Any

from cgan_jax.config import DataConfig
from cgan_jax.errors import listing
from cgan_jax.records.calendar import CLASS_NAMES
from cgan_jax.records.days import Days
from cgan_jax.records.names import pretty_unit
from cgan_jax.records.record import Record, by_day, calendar_years


def credit(record: Record) -> str:
    """The line that the data's licence asks for, where we know it."""
    source = "Origen de los datos: Ayuntamiento de Madrid (datos.madrid.es), CC BY 4.0."
    if record.origin.synthetic:
        return f"Synthetic, from a model of Madrid's record. {source}"
    return source if "Madrid" in record.origin.layout else ""


def summarise(record: Record, config: DataConfig) -> dict[str, Any]:
    """Plain values, ready for JSON. Up to `capture_by_year` they count measured hours only."""
    hours, origin = record.to_series(), record.origin
    filled = record.fill_gaps(config.fill_hours) if record.values.count() == hours.count() else record
    days = Days.of(filled, config)
    return {
        "layout": origin.layout,
        "synthetic": origin.synthetic,
        "pollutant": record.pollutant,
        "station": record.station,
        "unit": record.unit,
        "clock": record.clock,
        "stamp": origin.stamp,
        "first_hour": str(hours.first_valid_index()),
        "last_hour": str(hours.last_valid_index()),
        "days": origin.days,
        "valid_hours": int(hours.count()),
        "complete_days": len(by_day(hours).dropna()),
        "mean": float(hours.mean()),
        "max": float(hours.max()),
        "max_hour": str(hours.idxmax()),
        "capture": float(hours.notna().mean()),
        "capture_by_year": {str(year): float(share) for year, share in calendar_years(hours)["capture"].items()},
        "filled_hours": int(filled.values.count() - hours.count()),
        "usable_days": len(days),
        "usable_days_with_filled_hours": int((days.measured_hours < 24).sum()),
        "usable_days_by_class": dict(zip(CLASS_NAMES, days.counts.tolist(), strict=True)),
        "stations": origin.stations,
        "pollutants": origin.pollutants,
        "dropped": origin.dropped,
        "notes": origin.notes,
    }


def describe(record: Record, config: DataConfig) -> list[tuple[str, str]]:
    """The summary as labelled lines of text."""
    s, unit = summarise(record, config), pretty_unit(record.unit)
    patched, usable = s["usable_days_with_filled_hours"], s["usable_days"]
    stamp = (
        f"the {s['stamp']} of each hour" if s["stamp"] else "taken as the start of each hour; if not, give --stamp=end"
    )
    lines = {
        "Record": record.title,
        "Layout": s["layout"],
        "Stations in the files": listing(s["stations"]),
        "Quantities": listing(s["pollutants"]),
        "Unit": unit if record.unit else "unknown; declare it with --unit",
        "Clock": record.clock or "unknown, so times are taken as written; declare it with --clock",
        "The file's times": stamp,
        "Period": f"{s['first_hour'][:16]} to {s['last_hour'][:16]}, {s['days']:,} days in the files",
        "Measured": f"{s['valid_hours']:,} hours ({s['capture']:.1%}), {s['complete_days']:,} complete days",
        "Data capture": ", ".join(f"{year}: {share:.0%}" for year, share in s["capture_by_year"].items()),
        "Values": f"mean {s['mean']:.5g}, highest {s['max']:.5g} at {s['max_hour'][:16]} ({unit})",
        "Filled": f"{s['filled_hours']:,} hours",
        "Usable days": f"{usable:,}, of which {patched:,} ({patched / max(usable, 1):.0%}) have a filled hour; "
        f"{len(record.values) // 24 - usable:,} left out"
        + f". Training needs {config.min_days}; --network can extend a short record"
        * (usable < config.min_days),
        "Calendar": f"{config.hemisphere or 'north'}ern seasons from day {config.season_start} of the month; "
        + (f"holidays of {config.holidays}" if config.holidays else "no holidays"),
        "By class": ", ".join(f"{name} {count}" for name, count in s["usable_days_by_class"].items()),
        "Dropped": "; ".join(f"{reason}: {count:,}" for reason, count in s["dropped"].items()) or "nothing",
        "Notes": "\n".join(s["notes"]),
        "Credit": credit(record),
    }
    return [(label, text) for label, text in lines.items() if text]
