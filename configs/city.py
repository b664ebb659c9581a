"""One hourly model of several stations, which `--joint` takes by itself. docs/city.md explains it."""

from cgan_jax.config import Config, ModelConfig, TrainConfig


def get_config() -> Config:
    return Config(
        model=ModelConfig(method="hourly", penalty=None, averaging=0.998, options={"means_noise": 0.05}),
        train=TrainConfig(runs=2, epochs=32, steps=250, batch_size=256, learning_rate=3e-3, decay=1.5, beta1=0.9),
    )
