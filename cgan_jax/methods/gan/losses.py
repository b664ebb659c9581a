"""Adversarial losses, from the discriminator's logits on real and on fake days."""

from collections.abc import Callable
from typing import NamedTuple

from jax import Array
from jax.nn import softplus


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
