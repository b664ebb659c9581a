import json
import re
from pathlib import Path

import pytest
from stations import hourly, trained


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("model"), hourly(400), unit="ppb").workdir.path


def test_risk_as_json_and_as_a_table(workdir, output, tmp_path):
    result = json.loads(output("risk", workdir, "--members=10", "--limit=year:500", "--json"))
    assert result["limits"][-1]["chance"] == "none of 10"
    assert result["real"][-2]["value"] == pytest.approx(1.9125 * hourly(400)["2021"].mean())
    assert float(re.search(r"([\d.]+) \(µg", result["level"])[1]) == pytest.approx(
        result["real"][-2]["value"], rel=0.05
    )
    assert Path(result["figure"]).exists()
    assert re.search(r"(?s)incomplete.*not a forecast", output("risk", workdir, "--members=10", f"--out={tmp_path}"))
    assert (tmp_path / "risk.png").exists()
