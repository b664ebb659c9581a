"""From what the user gave to a job: its data, its recipe, and a workdir that is held for it."""

import contextlib
import hashlib
import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from cgan_jax.air.anomalies import find_steps
from cgan_jax.air.calendar import CLASS_NAMES, Calendar
from cgan_jax.air.channel import Channel
from cgan_jax.air.days import check_trainable, days_of
from cgan_jax.air.readers.choosing import cause_of
from cgan_jax.air.readers.reader import with_notes
from cgan_jax.air.readers.reading import Source, check_no_flags, read_jointly, read_record
from cgan_jax.air.record import MAX_CHANNELS, Record
from cgan_jax.arrays import Arrays, is_npz, read_arrays
from cgan_jax.config import Config, DataConfig, load_config
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.methods.plugins import check_settings_used, default_recipe, has_own_parts, method_for, with_room_for
from cgan_jax.methods.tracing import try_method
from cgan_jax.training.devices import devices
from cgan_jax.training.migration import naming_fields
from cgan_jax.training.workdir import GROWING, Job, Workdir

Data: TypeAlias = Record | Source | None
Recipe: TypeAlias = Config | str | Path | None
Overrides: TypeAlias = Mapping[str, Any] | None
log = logging.getLogger("cgan_jax")


def read_dataset(data: Data | Arrays, config: Recipe, overrides: Overrides) -> tuple[Record | Arrays, Config]:
    """A record or arrays, whichever the user gave, with the config for them."""
    if isinstance(data, Arrays):
        return data, recipe_for(data, config, overrides)
    source = load_config(config).override(overrides or {}).data.source if data is None else data
    if is_npz(source):
        return read_dataset(read_arrays(source), config, overrides)
    return read_with_recipe(data, config, overrides)


def read_with_recipe(data: Data, config: Recipe, overrides: Overrides) -> tuple[Record, Config]:
    given = load_config(config).override(overrides or {})
    record = as_record(data, given)
    settings = recipe_for(record, config, overrides)
    if settings != given:
        log.info("The recipe is %s.", default_recipe(given, record))
    return record, settings


def recipe_for(data: Record | Arrays, config: Recipe, overrides: Overrides) -> Config:
    """Without a config, the recipe that the data or the method asks for."""
    devices()  # before a user's module is imported, which may start JAX, so that training gets every core
    given = load_config(config).override(overrides or {})
    if config is None:
        given = load_config(default_recipe(given, data)).override(overrides or {})
    return with_room_for(data, given).override(overrides or {})


def as_record(data: Data, config: Config) -> Record:
    if not isinstance(data, Record):
        read = read_jointly if config.data.joint else read_record
        return read(config.data.source if data is None else data, config.data)
    check_no_flags(config.data)
    return data


def prepare(record: Record, config: Config, extend: Callable[[Channel], Channel] | None = None) -> Record:
    """The record as it is trained on, or a refusal. `extend` fills a target from its neighbours."""
    Calendar.of(config.data).check(record.hours)
    channels = [channel.as_measured() for channel in record.targets]
    if extend:
        if record.is_network:
            raise UserError(Setting("network"), " extends a single station. Leave out that, or ", Setting("joint"), ".")
        if len(channels) > 1:
            raise UserError(Setting("network"), " extends one pollutant at a time. Choose one, or leave it out.")
        channels = [extend(channels[0])]
    record = Record.of(
        *(channel.fill_gaps(config.data.fill_hours) for channel in channels), covariates=record.covariates
    )
    if record.is_network:
        return _with_steps_named(_trainable_part(record, config.data))
    for channel, days in zip(record.targets, days_of(record, config.data), strict=True):
        try:
            check_trainable(days, config.data)
        except UserError as error:
            raise UserError(f"{channel.quantity}: " if len(channels) > 1 else "", *error.args) from error
    return _with_steps_named(record)


def _trainable_part(record: Record, options: DataConfig) -> Record:
    """A network without the channels that have too few days, which its notes name. A listed station must be usable."""
    each_days = days_of(record, options)
    most_classes = max((days.counts > 0 for days in each_days), key=sum)
    kept, faults = [], []
    for channel, days in zip(record.targets, each_days, strict=True):
        try:
            check_trainable(days, options)
            # Only the classes that all channels have can be generated, so one short record would cost all their years.
            if lacking := [CLASS_NAMES[label] for label in (most_classes & (days.counts == 0)).nonzero()[0]]:
                raise UserError(f"It has too few days of {listing(lacking)}")
            kept.append(channel)
        except UserError as error:
            faults.append(f"{channel.title}: {cause_of(error)}.")
    if faults and (len(kept) < 2 or (options.station and not options.all_stations)):
        raise UserError(f"{faults[0]} Add files, or list other stations in ", Setting("station"), ".")
    if len(kept) > MAX_CHANNELS:
        raise UserError(
            f"One model takes up to {MAX_CHANNELS} channels, and {record.title} has {len(kept)}. List fewer in ",
            Setting("station"),
            ", or leave out ",
            Setting("joint"),
            " to train each station on its own.",
        )
    return Record.of(*with_notes(kept, [f"Left out, {fault}" for fault in faults]), covariates=record.covariates)


def prepare_dataset(
    data: Record | Arrays, config: Config, extend: Callable[[Channel], Channel] | None = None
) -> Record | Arrays:
    if isinstance(data, Record):
        return prepare(data, config, extend)
    if extend:
        raise UserError(Setting("network"), " extends a station's record, and these are arrays. Leave it out.")
    if config.data.folds:
        data.check_folds(config.data.folds)
    return data


def _with_steps_named(record: Record) -> Record:
    """A covariate's step is named in the notes. It stays in, since a real change in traffic is worth learning from."""
    if record.covariates is None:
        return record
    warnings = [
        f"{step}. If its instrument changed then, the model takes that for a change in the air: correct it, or train "
        "on one side of that date."
        for step in find_steps(record.covariates, record.hours)
    ]
    covariates = record.covariates
    return record.with_covariates(covariates.with_values(covariates.values, [*covariates.notes, *warnings]))


class Claim(NamedTuple):
    workdir: Workdir
    job: Job
    data: Record | Arrays


def checked_job(config: Config, data: Record | Arrays) -> Job:
    """Refuse a method that does not fit the data or the protocol, before anything is written."""
    devices()  # before JAX's first operation, so that training gets every core
    method = method_for(data, config)
    if not has_own_parts(config):
        return Job.of(config, data)
    (run,) = method.runs(data, config, [0])  # whatever the first seed, so that equal code compares as equal
    return Job.of(config, data, try_method(method, run, config.train.batch_size))


@contextlib.contextmanager
def claimed(claims: Sequence[Claim]) -> Iterator[None]:
    """Hold the workdirs, with their configs and data written. If one holds another job, none is changed."""
    with contextlib.ExitStack() as locks:
        for workdir, job, data in claims:
            workdir.check(job)
            workdir.check_outputs()
            if not workdir.has_trained:  # what an earlier release has begun may go on
                check_settings_used(data, job.config)
                Calendar.of(job.config.data).check_region()
        for workdir, job, data in claims:
            locks.enter_context(workdir.lock())
            stored = Workdir(workdir.path)  # read anew, since another process may just have finished
            stored.check(job)
            workdir.write_job(stored.continued(job))
            workdir.write_data(data)
        yield


def folder_name(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).strip("-.")


def default_workdir(job: Job, data: Record | Arrays) -> Workdir:
    """Named after the job, so that the same command finds it again, and a longer one continues it."""
    fields = naming_fields(job.config.flat())
    identity: tuple = {name: fields[name] for name in fields if name not in (*GROWING, "train.chunk")}, job.fingerprint
    if job.code:
        identity += (sorted(job.code.values()),)  # their keys hold versions, which should not rename it
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:8]
    name, train = folder_name(f"{_subject(data)} {digest}"), job.config.train
    usual = Workdir(Path("runs", name))
    shorter = Workdir(Path("runs", f"{name}-{train.runs}x{train.epochs}"))
    return shorter if shorter.exists or usual.obstacle(job) else usual


def _subject(data: Record | Arrays) -> str:
    if isinstance(data, Arrays):
        return Path(data.title).stem[:50]
    if data.is_network:
        return data.title[-50:]
    channel = data.targets[0]  # the names of existing folders hold its station
    place = "example" if channel.origin.synthetic else channel.station or ""
    return f"{' '.join(data.columns)[:20]} {place[:30]}"
