"""Toutouh's experiment (arXiv:2010.02244): NO2 at Plaza de España, Madrid, 2015 to 2019."""

from cgan_jax.config import Config, DataConfig, ModelConfig, TrainConfig


def get_config() -> Config:
    return Config(
        DataConfig(
            source="madrid",
            preferred_station="4",
            fill_hours=0,
            season_start=21,
            folds=0,
            days_per_class=420,
        ),
        ModelConfig(
            root=1.0,
            whiten=False,
            noise="uniform",
            latent=64,
            width=256,
            residual=False,
            loss="bce",
            penalty=None,
            averaging=None,
            calibrate=False,
        ),
        TrainConfig(
            runs=10,
            epochs=2000,
            steps=210,
            batch_size=16,
            learning_rate=2e-4,
            decay=None,
            beta1=0.5,
            beta2=0.999,
            score_every=100,
        ),
    )
