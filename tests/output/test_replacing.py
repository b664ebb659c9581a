"""One rule for every output: only an unchanged file of the product's own is replaced, unless --overwrite is given."""

import shutil

import pandas as pd
import pytest
from stations import TINY_FLAGS, hourly

from cgan_jax.errors import UserError
from cgan_jax.main import run
from cgan_jax.output.files import DIGESTS, write_outputs

TRAINING = ["site.csv", "--unit=ug/m3", *TINY_FLAGS]
FILL = ["fill", "site.csv", "--network=network.csv", "--members=2", "--out=filled.csv"]
EFFECT = ["effect", "long.csv", "--network=network.csv", "--since=2023-03-01"]
OUTPUTS = {
    "hours.csv.gz": ["inspect", "site.csv", "--out=hours.csv.gz"],
    "runs/assessment/assessment.csv": ["assess", "site.csv", "--unit=ug/m3"],
    "days.csv": ["sample", "w", "--days=2", "--out=days.csv"],
    "out/risk.png": ["risk", "w", "--members=10", "--out=out"],
    "filled.csv.png": FILL,
    "runs/effect/effect-days.csv": EFFECT,
    "w/comparison.html": ["compare", "w"],
    "folds/fold-0/train.csv": ["folds", "w", "--out=folds"],
    "w/report.html": ["train", *TRAINING, "--workdir=w"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("outputs")
    hourly(400).to_csv(path / "site.csv")
    hourly(900).to_csv(path / "long.csv")
    pd.concat({site: hourly(900, site=site) for site in (1, 2, 3)}, names=["site"]).to_csv(path / "network.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path)
        run(OUTPUTS["w/report.html"])
        yield path


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_users_change_to_any_output_is_kept_until_overwrite_is_given(folder, name):
    path = folder / name
    if not path.exists():
        run(OUTPUTS[name])
    changed = path.read_bytes() + b"# checked on Monday\n"
    path.write_bytes(changed)
    with pytest.raises(UserError, match=rf"{path.name} has been changed .* --overwrite"):
        run(OUTPUTS[name])
    assert path.read_bytes() == changed
    run([*OUTPUTS[name], "--overwrite"])
    assert b"checked on Monday" not in path.read_bytes()


def test_a_file_of_the_users_is_kept_and_so_are_the_outputs_beside_it(tmp_path):
    write_outputs({tmp_path / "page.html": "first"}, overwrite=False)
    (tmp_path / "risk.png").write_text("mine")
    with pytest.raises(UserError, match=r"risk\.png is not known to be"):
        write_outputs({tmp_path / "page.html": "second", tmp_path / "risk.png": "ours"}, overwrite=False)
    assert [(tmp_path / name).read_text() for name in ("page.html", "risk.png")] == ["first", "mine"]


def test_an_unchanged_output_is_replaced_even_after_its_folder_has_moved(tmp_path):
    write_outputs({tmp_path / "here/table.csv": "first"}, overwrite=False)
    shutil.move(tmp_path / "here", tmp_path / "there")
    write_outputs({tmp_path / "there/table.csv": "second"}, overwrite=False)
    assert (tmp_path / "there/table.csv").read_text() == "second"


def test_a_damaged_digest_keeps_the_file(tmp_path):
    write_outputs({tmp_path / "table.csv": "first"}, overwrite=False)
    (tmp_path / DIGESTS / "table.csv").write_bytes(b"\xff")
    with pytest.raises(UserError, match="overwrite"):
        write_outputs({tmp_path / "table.csv": "second"}, overwrite=False)
