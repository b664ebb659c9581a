"""The hour-by-hour generator. It also takes several pollutants, and covariates; docs/guides/hourly.md explains it."""

from cgan_jax.config import Config, ModelConfig, TrainConfig


def get_config() -> Config:
    return Config(
        model=ModelConfig(method="hourly", penalty=None, averaging=0.998),
        train=TrainConfig(epochs=16, steps=250, batch_size=256, learning_rate=3e-3, beta1=0.9),
    )
