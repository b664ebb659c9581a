"""Train one of SDV's synthesizers on days, and sample days of given classes. peers.py runs it; it needs only sdv.

Usage: python benchmarks/peers_sdv.py FOLDER NAME SETTINGS

FOLDER has days.csv (24 hours and a label a row) and wanted.csv (a label a row), and gets sampled.csv.
SETTINGS is JSON: the synthesizer's own arguments; `transform`, a list of steps to apply to the days first; and `days`,
to learn from only that many.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from deepecho import PARModel
from sdv.metadata import Metadata
from sdv.single_table import CTGANSynthesizer, TVAESynthesizer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

STEPS = {
    "root": FunctionTransformer(np.cbrt, lambda roots: roots**3),
    "pca": PCA(),
}
ROW_MODELS = {"ctgan": CTGANSynthesizer, "tvae": TVAESynthesizer}
CLASS = {"label": {"sdtype": "categorical"}}
NUMBER = {"sdtype": "numerical"}


def as_rows(name: str, days: np.ndarray, classes: pd.Series, wanted: pd.DataFrame, settings: dict) -> np.ndarray:
    """A day is a row of 24 columns."""
    table = pd.DataFrame(days).add_prefix("hour")
    metadata = Metadata.load_from_dict({"tables": {"days": {"columns": dict.fromkeys(table, NUMBER) | CLASS}}})
    model = ROW_MODELS[name](metadata, **settings)
    model.fit({"days": table.join(classes)})
    return model.sample_remaining_columns(wanted)["days"].loc[wanted.index, table.columns].to_numpy()


def as_sequences(days: np.ndarray, classes: pd.Series, wanted: pd.DataFrame, settings: dict) -> np.ndarray:
    """A day is a sequence of 24 steps, with its class as the context.

    This is the model inside SDV's PARSynthesizer, which in 2.0.0 fails to sample when all the context is given.
    """
    sequences = [{"context": [label], "data": [list(day)]} for label, day in zip(classes, days, strict=True)]
    model = PARModel(verbose=False, **settings)
    model.fit_sequences(sequences, context_types=["categorical"], data_types=["continuous"])
    return np.array([model.sample_sequence([label], 24)[0] for label in wanted["label"]])


def main(folder: Path, name: str, settings: dict) -> None:
    table = pd.read_csv(folder / "days.csv", dtype={"label": str})
    if "days" in settings:
        table = table.sample(settings.pop("days"), random_state=0, ignore_index=True)
    wanted = pd.read_csv(folder / "wanted.csv", dtype=str)
    classes = table.pop("label")
    real = table.to_numpy(float)
    transform = make_pipeline(FunctionTransformer(), *(STEPS[step] for step in settings.pop("transform", [])))
    days = transform.fit_transform(real)

    torch.manual_seed(0)
    if name == "par":
        sampled = as_sequences(days, classes, wanted, settings)
    else:
        sampled = as_rows(name, days, classes, wanted, settings)
    sampled = transform.inverse_transform(sampled).clip(real.min(), real.max())  # as SDV does without a transform
    pd.DataFrame(sampled, columns=table.columns).to_csv(folder / "sampled.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3]))
