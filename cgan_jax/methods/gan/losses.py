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


LOSSES = {
    # Binary cross-entropy, since -log(sigmoid(x)) = softplus(-x). The generator's is the non-saturating form.
    "bce": Loss(
        discriminator=lambda real, fake: softplus(-real).mean() + softplus(fake).mean(),
        generator=lambda real, fake: softplus(-fake).mean(),
    ),
    # Each fake day is ranked against a real day of its class (Huang et al., 2024).
    "relativistic": Loss(
        discriminator=lambda real, fake: softplus(fake - real).mean(),
        generator=lambda real, fake: softplus(real - fake).mean(),
    ),
}
