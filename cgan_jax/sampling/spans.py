"""The sampler for each span of time that a method's sample may have."""

from cgan_jax.sampling.days import DaySampler
from cgan_jax.sampling.hours import HourSampler
from cgan_jax.sampling.sampler import Sampler

SAMPLERS: dict[str, type[Sampler]] = {"day": DaySampler, "hour": HourSampler}
