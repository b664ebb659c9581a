"""The best recipe that we know: the defaults of cgan_jax/config.py. docs/methods/gan.md explains them."""

from cgan_jax.config import Config


def get_config() -> Config:
    return Config()
