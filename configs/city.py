"""One hourly model of several stations, which `--joint` takes by itself. docs/guides/hourly.md explains it."""

from cgan_jax.config import Config, DataConfig, ModelConfig, TrainConfig


def get_config() -> Config:
    return Config(
        data=DataConfig(folds=10),  # a city has much to learn from each week, so a run holds out only a tenth
        model=ModelConfig(method="hourly", penalty=None, averaging=0.999, options={"means_noise": 0.05}),
        train=TrainConfig(runs=2, epochs=56, steps=250, batch_size=128, learning_rate=1.5e-3, decay=2.0, beta1=0.9),
    )
