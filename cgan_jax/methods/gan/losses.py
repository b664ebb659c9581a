"""Adversarial losses, from the discriminator's logits on real and on fake days."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


@jax.custom_jvp
def _floored(x: Array) -> Array:
    return jnp.maximum(x, -80)


_floored.defjvps(lambda tangent, *_: tangent)  # the slope of `maximum` would change how every other slope is rounded


def softplus(x: Array) -> Array:
    """Below -80 its value and slope are nil, and the slope's formula would pass through an infinity."""
    return jax.nn.softplus(_floored(x))


class Loss(NamedTuple):
    discriminator: Callable[[Array, Array], Array]
    generator: Callable[[Array, Array], Array]


# These have names, since a lambda would reach a cluster's job as a copy, and no longer count as built in.
def _bce_discriminator(real: Array, fake: Array) -> Array:
    """Binary cross-entropy, since -log(sigmoid(x)) = softplus(-x)."""
    return softplus(-real).mean() + softplus(fake).mean()


def _bce_generator(real: Array, fake: Array) -> Array:
    """The non-saturating form."""
    return softplus(-fake).mean()


def _relativistic_discriminator(real: Array, fake: Array) -> Array:
    """Each fake day is ranked against a real day of its class (Huang et al., 2024)."""
    return softplus(fake - real).mean()


def _relativistic_generator(real: Array, fake: Array) -> Array:
    return softplus(real - fake).mean()


LOSSES = {
    "bce": Loss(_bce_discriminator, _bce_generator),
    "relativistic": Loss(_relativistic_discriminator, _relativistic_generator),
}
