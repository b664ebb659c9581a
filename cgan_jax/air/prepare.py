"""From what the user gave to a `Model` that is ready to train: its record, its recipe, and its gaps filled."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cgan_jax.air.anomalies import find_steps
from cgan_jax.air.calendar import CLASS_NAMES, Calendar
from cgan_jax.air.channel import Channel
from cgan_jax.air.days import check_trainable, days_of
from cgan_jax.air.hourly.series import SeriesMethod
from cgan_jax.air.model import Model
from cgan_jax.air.readers.reading import check_no_flags, read_files, read_record
from cgan_jax.air.record import MAX_CHANNELS, Record
from cgan_jax.air.stored import stored_record
from cgan_jax.config import Config, DataConfig, Overrides, Recipe, load_config
from cgan_jax.devices import devices
from cgan_jax.errors import UserError, listing
from cgan_jax.plugins import method_class
from cgan_jax.workdir import Workdir, default_folder

log = logging.getLogger("cgan_jax")


def as_record(data: Any, options: DataConfig) -> Record:
    if isinstance(data, Record):
        check_no_flags(options)
        return data
    source = options.source if data is None else data
    return read_files(source, options).joint() if options.joint else read_record(source, options)


def _recipe(record: Record, given: Config) -> str | None:
    """The one that the record or the method asks for, if that is not the default."""
    devices()  # before a user's module is imported, which may start JAX, so that training gets every core
    if record.is_network and ":" not in given.model.method:
        return "configs/city.py"
    if record.covariates or len(record.targets) > 1 or issubclass(method_class(given.model.method), SeriesMethod):
        return "configs/hourly.py"
    return None


def settings_for(record: Record, config: Recipe, overrides: Overrides) -> Config:
    given = load_config(config).override(overrides or {})
    if (recipe := _recipe(record, given)) is None or config is not None:
        return given
    return load_config(recipe).override(overrides or {})


def models_of(record: Record, config: Recipe, overrides: Overrides) -> Callable[[Mapping[str, Any]], Model]:
    """A function from further overrides to a model. Those with the same `data` section share their record."""
    if config is None and (recipe := _recipe(record, Config().override(overrides or {}))):
        log.info("The recipe is %s.", recipe)
    prepared = functools.cache(functools.partial(prepare, record))

    def model(changes: Mapping[str, Any]) -> Model:
        settings = settings_for(record, config, {**(overrides or {}), **changes})
        return Model(settings, prepared(settings.data))

    return model


def extended_model(record: Record, config: Recipe, overrides: Overrides, network: Any, workdir: Any) -> Model:
    """Of a record that is first extended from its neighbours.

    A training goes on with the filled hours that it began with, even if `fill` would now give others.
    """
    from cgan_jax.air.filling.filling import SiteFilling, is_same_extension

    settings = settings_for(record, config, overrides)
    if record.is_network:
        raise UserError("`network` extends a single station. Leave out that, or `joint`.")
    if len(record.targets) > 1:
        raise UserError("`network` extends one pollutant at a time. Choose one, or leave it out.")
    record = prepare(record, settings.data, lambda site: SiteFilling.of(site, network, settings.data).extended())
    new = record.target
    for folder in map(Workdir, sorted(Path("runs").glob("*")) if workdir is None else [workdir]):
        with contextlib.suppress(UserError):  # it is no workdir, or another job's
            if folder.fingerprint.get("hours") != new.fingerprint()["hours"]:
                continue
            stored = stored_record(folder).target
            if stored.fingerprint() == new.fingerprint() or not is_same_extension(stored, new):
                continue
            origin = dataclasses.replace(stored.origin, network=new.origin.network)
            model = Model(settings, Record.of(dataclasses.replace(stored, origin=origin), covariates=record.covariates))
            if not folder.obstacle(model.job) and (workdir or default_folder(model.job, model.name) == folder.path):
                log.info("The filled hours are those that %s has stored.", folder.path)
                return model
    return Model(settings, record)


def prepare(record: Record, options: DataConfig, extend: Callable[[Channel], Channel] | None = None) -> Record:
    """The record as it is trained on, or a refusal. `extend` fills a channel from its neighbours."""
    Calendar.of(options).check(record.hours)
    channels = [channel.as_measured() for channel in record.targets]
    filled = [channel.fill_gaps(options.fill_hours) for channel in (map(extend, channels) if extend else channels)]
    record = Record.of(*filled, covariates=record.covariates)
    if record.is_network:
        return _with_steps_named(_trainable_part(record, options))
    for channel, days in zip(record.targets, days_of(record, options).channels(), strict=True):
        try:
            check_trainable(days, options)
        except UserError as error:
            raise UserError(f"{channel.quantity}: {error}" if len(channels) > 1 else str(error)) from error
    return _with_steps_named(record)


def _trainable_part(record: Record, options: DataConfig) -> Record:
    """A network without the channels that have too few days, which its notes name. A listed station must be usable."""
    each_days = days_of(record, options).channels()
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
            faults.append(f"{channel.title}: {str(error).partition('. ')[0]}.")
    if faults and (len(kept) < 2 or (options.station and not options.all_stations)):
        raise UserError(f"{faults[0]} Add files, or list other stations in `station`.")
    if len(kept) > MAX_CHANNELS:
        raise UserError(
            f"One model takes up to {MAX_CHANNELS} channels, and {record.title} has {len(kept)}. List fewer in "
            "`station`, or leave out `joint` to train each station on its own."
        )
    return Record.of(
        *(channel.noted([f"Left out, {fault}" for fault in faults]) for channel in kept), covariates=record.covariates
    )


def _with_steps_named(record: Record) -> Record:
    """A covariate's step is named in the notes. It stays in, since a real change in traffic is worth learning from."""
    if (covariates := record.covariates) is None:
        return record
    warnings = [
        f"{step}. If its instrument changed then, the model takes that for a change in the air: correct it, or train "
        "on one side of that date."
        for step in find_steps(covariates, record.hours)
    ]
    return record.with_covariates(covariates.with_values(covariates.values, [*covariates.notes, *warnings]))
