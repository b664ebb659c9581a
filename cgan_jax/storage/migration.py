"""Earlier formats of a workdir, as today's. Nothing is rewritten until the workdir trains on."""

from typing import Any

FORMAT = 2
# The config fields that format 2 added, each with the value under which it does what format 1 did.
ADDED_FIELDS: dict[str, Any] = {
    "data.where": None,
    "data.encoding": None,
    "data.covariates": None,
    "data.covariate_file": None,
}


def migrate_fields(fields: dict[str, Any], version: int) -> dict[str, Any]:
    """A stored config's fields by their dotted names."""
    return ADDED_FIELDS | fields if version == 1 else fields


def naming_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that name a job's default folder. An added one counts only where it is used, so old names hold."""
    return {name: value for name, value in fields.items() if (name, value) not in ADDED_FIELDS.items()}
