import pandas as pd
import pytest
from stations import hourly

from cgan_jax.errors import UserError
from cgan_jax.storage.exports import check_destination, write_table

HOURS = hourly(3)
SERIES = pd.DataFrame({"member": 0, "date": HOURS.index, "no2": HOURS.to_numpy(), "temp": -0.0})
FILLED = SERIES[["member", "date"]].assign(measured=True, no2=SERIES["no2"])
DAYS = pd.DataFrame({"season": ["winter"], "day_type": ["working"]} | {f"h{hour:02}": [1.0] for hour in range(24)})


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
@pytest.mark.parametrize(("table", "command"), [(SERIES, "sample"), (DAYS, "sample"), (FILLED, "fill")])
def test_only_the_command_that_wrote_a_table_replaces_it(tmp_path, name, table, command):
    write_table(tmp_path / name, [table])
    check_destination(tmp_path / name, [], command)
    with pytest.raises(UserError, match="did not write"):
        check_destination(tmp_path / name, [], {"sample": "fill", "fill": "sample"}[command])


@pytest.mark.parametrize(
    "content",
    [SERIES.to_csv(index=False), DAYS.to_csv(index=False), "member,date,no2\n0,2021-01-01 00:00:00,5\n"],
    ids=["series", "days", "one row"],
)
def test_a_users_own_table_with_our_headings_is_not_replaced(tmp_path, content):
    (tmp_path / "mine.csv").write_text(content)
    with pytest.raises(UserError, match="did not write"):
        check_destination(tmp_path / "mine.csv", [], "sample")
