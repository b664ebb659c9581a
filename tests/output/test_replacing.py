"""One rule for every output: only an unchanged file of the product's own is replaced, unless --overwrite is given."""

import shutil
from pathlib import Path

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


LIMITS = "pollutant,period,level,unit,allowed\nno2,hour,200,ug/m3,18\n"
ASSESS = "assess site.csv --unit=ug/m3 --out=."


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    hourly(30).to_csv("site.csv")
    Path("outer.flags").write_text("--flagfile=assessment.html")
    Path("recipe.py").write_text(
        "from cgan_jax import Config\nget_config = lambda: Config().override({'data.covariate_file': 'w.csv'})"
    )


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("w.csv", None, "fill site.csv --covariate-file=w.csv --out=w.csv"),
        ("w.csv", None, "fill site.csv --config=recipe.py --out=data/../w.csv"),
        ("w.csv", LIMITS, "fill site.csv --limits=w.csv --out=w.csv"),
        ("assessment.csv", LIMITS, f"{ASSESS} --limits=assessment.csv"),
        ("assessment.csv", None, "assess assessment.csv --unit=ug/m3 --out=."),
        ("assessment.html", "--standard=who", f"{ASSESS} --flagfile=outer.flags"),
        ("assessment.html", "from cgan_jax import Config as get_config", f"{ASSESS} --config=assessment.html"),
        ("data/assessment.csv", None, "assess data --unit=ug/m3 --out=data"),
        ("data/w.csv", None, "inspect site.csv --covariate-file=data --out=data/w.csv"),
        ("w.csv", None, "sample workdir --covariate-file=w.csv --out=w.csv"),
        ("w.npz", "", "sample workdir --like=w.npz --out=w.npz"),
    ],
)
def test_no_output_replaces_an_input_even_with_overwrite(here, name, content, line):
    content = hourly(30).to_csv() if content is None else content
    Path(name).write_text(content)
    with pytest.raises(UserError, match="which is an input"):
        run([*line.split(), "--overwrite"])
    assert Path(name).read_text() == content


@pytest.mark.parametrize("source", ["data", "data/link.csv"])
def test_an_input_is_known_through_a_link(here, source):
    hourly(30).to_csv("assessment.csv")
    Path("data/link.csv").symlink_to("../assessment.csv")
    with pytest.raises(UserError, match="which is an input"):
        run(["assess", source, "--unit=ug/m3", "--out=.", "--overwrite"])


def test_an_earlier_output_that_is_now_an_input_is_kept(here):
    run(["inspect", "site.csv", "--out=data/hours.csv"])
    with pytest.raises(UserError, match="which is an input"):
        run(["inspect", "data", "--from=2021-01-10", "--out=data/hours.csv"])


@pytest.mark.parametrize("name", ["record.parquet", "scores.csv", "model/run-0.npz"])
def test_samples_replace_no_file_of_a_workdir(folder, name):
    with pytest.raises(UserError, match="which is an input"):
        run(["sample", str(folder / "w"), "--days=1", f"--out={folder / 'w' / name}", "--overwrite"])


def test_a_file_that_only_lies_among_the_inputs_is_replaced_as_anywhere(here):
    shutil.copy("site.csv", "data")
    for name in ("assessment.csv", "assessment.html"):
        Path("data", name).write_text("my notes")
    line = ["assess", "data", "--unit=ug/m3", "--out=data"]
    with pytest.raises(UserError, match="not known to be"):
        run(line)
    run([*line, "--overwrite"])
    run([*line, "--standard=who"])
    assert pd.read_csv("data/assessment.csv")["standard"].str.contains("WHO").all()


@pytest.mark.parametrize("renames", [0, 1])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_kill_between_a_file_and_its_digest_leaves_a_file_that_is_ours(here, monkeypatch, is_first, renames):
    def write(day):
        run(["inspect", "site.csv", f"--from=2021-01-{day}", "--out=hours.csv"])

    def killed(*_):
        raise SystemExit

    if not is_first:
        write(10)
    allowed = iter([Path.replace] * renames)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", lambda *paths: next(allowed, killed)(*paths))
        write(11)
    write(12)
    assert pd.read_csv("hours.csv")["date"][0].startswith("2021-01-12")
