"""Say which of a user's networks and loss does not fit, and how."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from cgan_jax.errors import Setting, UserError
from cgan_jax.methods.gan.networks import Loss
from cgan_jax.methods.run import Batch
from cgan_jax.methods.tracing import check_shape

ROWS = 7  # unlike any other axis, so that a mixed-up one shows


def check_parts(generator: nn.Module, discriminator: nn.Module, loss: Loss, latent: int, batch: Batch) -> None:
    noise = jnp.zeros((ROWS, latent))
    sample = jnp.zeros((ROWS, batch.sample.shape[1]))
    condition = jnp.zeros((ROWS, batch.condition.shape[1]))
    logits = jnp.zeros(ROWS)

    def output(part: str, network: nn.Module, x: Array) -> object:
        variables = network.init(jax.random.key(0), x, condition)
        if others := set(variables) - {"params"}:
            raise UserError(
                Setting(f"model.{part}"),
                f" keeps {min(others)} beside its parameters, which the GAN cannot update. "
                "Use LayerNorm in place of BatchNorm, or write a Method.",
            )
        return network.apply(variables, x, condition)

    call = f"(noise {list(noise.shape)}, condition {list(condition.shape)})"
    check_shape("model.generator", call, lambda: output("generator", generator, noise), sample.shape)
    call = f"(sample {list(sample.shape)}, condition {list(condition.shape)})"
    check_shape("model.discriminator", call, lambda: output("discriminator", discriminator, sample), (ROWS,), (ROWS, 1))
    call = f"(real logits [{ROWS}], fake logits [{ROWS}])"
    check_shape("model.loss", f"discriminator{call}", lambda: loss.discriminator(logits, logits), ())
    check_shape("model.loss", f"generator{call}", lambda: loss.generator(logits, logits), ())
