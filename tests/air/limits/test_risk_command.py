import json
import re
import shutil
from pathlib import Path

import pytest
from stations import hourly, trained

from cgan_jax.errors import UserError


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("model"), hourly(400), unit="ppb").workdir.path


def test_risk_as_json_and_as_a_table(workdir, output, tmp_path):
    result = json.loads(output("risk", workdir, "--members=64", "--limit=year:500", "--json"))
    assert result["limits"][-1]["chance"] == "none of 64"
    hours = 1.9125 * hourly(400)
    assert result["real"][-2]["value"] == pytest.approx(hours["2021"].mean())
    [level] = re.findall(r"([\d.]+) \(µg", result["level"])
    assert level == f"{result['limits'][-1]['expected']:.1f}"
    seasons = hours.groupby(hours.index.month % 12 // 3).mean()  # the record has two winters, and a year has one
    assert float(level) == pytest.approx(seasons.mean(), rel=0.03)
    assert all(Path(result[name]).exists() for name in ("figure", "page", "table"))
    text = output("risk", workdir, "--members=10", "--scale=0.5", f"--out={tmp_path}")
    assert re.search(r"(?s)with every hour 50% lower.*incomplete.*not a forecast", text)
    assert sorted(path.name for path in tmp_path.glob("risk*")) == [
        f"risk-scale-0.5.{end}" for end in ("csv", "html", "png")
    ]


def test_the_result_is_printed_where_nothing_can_be_written(workdir, output, monkeypatch, tmp_path):
    def read_only(*_):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr(Path, "write_bytes", read_only)
    result = json.loads(output("risk", workdir, "--members=10", "--json"))
    assert (len(result["limits"]), result["figure"], result["page"]) == (7, None, None)
    with pytest.raises(UserError, match="Read-only"):
        output("risk", workdir, "--members=10", f"--out={tmp_path}")


def test_a_folder_of_workdirs_gives_one_table_and_names_the_bad_one(workdir, output, tmp_path):
    for name in ("north", "south", "broken"):
        shutil.copytree(workdir, tmp_path / name)
    (tmp_path / "broken" / "record.parquet").unlink()
    result = json.loads(output("risk", tmp_path, "--members=10", "--standard=who", "--json"))
    assert [row["station"] for row in result["limits"]] == ["north", "north", "south", "south"]
    assert "record.parquet is missing" in result["skipped"]["broken"]
    assert "2 of 2 stations are more likely than not" in Path(result["page"]).read_text("utf-8")
    text = output("risk", tmp_path, "--members=10", "--standard=who")
    assert re.search(r"(?s)south [^\n]*all of 10 +\d+%.*Skipped broken", text)
