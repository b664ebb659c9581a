import io
from pathlib import Path

import pandas as pd
import pytest

import cgan_jax
from cgan_jax.air.limits.limits import built_in_limits
from cgan_jax.air.limits.own_table import read_limits
from cgan_jax.errors import UserError

PLAIN = """pollutant,period,level,unit,allowed
NO2,hour,200,ug/m3,18
NO2,year,40,ug/m3,
benzene,year,3.4,ug/m3,
CO,8h,10,mg/m3,0
"""
TYPED = """# Air quality objectives;;;
;;;
Pollutant ;Averaging period;Limit value (µg/m³);Exceedances allowed per year;Notes
Nitrogen dioxide;1 hour;2,00E+02;18 times;see annex 2
;Calendar year;40;-;
C6H6;Annual mean;3,4;n/a;
Carbon monoxide;Maximum daily 8-hour mean;10 mg/m³;0;
;;;
Source: the ministry;;;
"""
EXPECTED = ["NO2 hour 200 (18) ug/m3", "NO2 year 40 ug/m3", "benzene year 3.4 ug/m3", "CO 8h 10 mg/m³ (0) mg/m3"]


def described(table):
    return [f"{limit.pollutant} {limit} {limit.unit}" for limit in read_limits(table)]


@pytest.mark.parametrize(("text", "encoding"), [(PLAIN, "utf-8"), (TYPED, "cp1252"), (TYPED, "utf-16")])
def test_a_table_is_read_as_people_type_and_save_it(tmp_path, text, encoding):
    (path := tmp_path / "Ruritania.csv").write_text(text, encoding)
    assert described(path) == EXPECTED
    assert {limit.standard for limit in read_limits(path)} == {"Ruritania"}


def test_a_dataframe_and_a_workbook_give_the_same_limits(tmp_path):
    frame = pd.read_csv(io.StringIO(PLAIN))
    frame.to_excel(tmp_path / "limits.xlsx")
    assert described(frame) == described(tmp_path / "limits.xlsx") == EXPECTED


def test_a_copy_of_the_built_in_table_gives_the_built_in_limits():
    assert tuple(read_limits(Path(cgan_jax.__file__).parent / "air/limits/limits.csv")) == built_in_limits()


def test_columns_that_only_comment_are_allowed(tmp_path):
    (path := tmp_path / "limits.csv").write_text(
        "No.,pollutant,period,level,source,Legal basis,Comments\n"
        "1,Sulphur dioxide (SO2),day,90,Act 12 of 1999,40 CFR 50.4,As for PM10 since 2010; see annex 3\n"
    )
    assert described(path) == ["SO2 day 90 (0) None"]


def test_comments_are_not_searched_for_meaning(tmp_path):
    (path := tmp_path / "limits.csv").write_text(
        "# Means and maxima for the summer campaign, in ug/m3\npollutant,period,level,allowed,source,notes\n"
        "NO2,hour,200,18,Annex XI (hourly mean),not to be exceeded more than 18 times a year\n"
    )
    assert described(path) == ["NO2 hour 200 (18) None"]


@pytest.mark.parametrize(
    "name",
    ["group-rows", "merged-unit", "mixed-separators", "notes", "percentile", "unit-in-pollutant", "unit-in-title"],
)
def test_the_awkward_tables_are_refused_by_line(shared, name):
    with pytest.raises(UserError, match=r"line \d"):
        read_limits(shared / "troubles/limits" / f"{name}.csv")


@pytest.mark.parametrize("rows", ["PM2.5,year,9.0", "PM2.5,year,9.0\nNO2,year,40", "PM2.5,year,9.0 ug/m3\nCO,8h,8.5"])
def test_a_decimal_zero_that_was_typed_is_kept(tmp_path, rows):
    (path := tmp_path / "limits.csv").write_text(f"sep=,\npollutant,period,level\n{rows}")
    assert read_limits(path)[0].threshold == pytest.approx(9.05)


HEAD = "pollutant,period,level"
UNCLEAR = [
    (f"{HEAD}\nSO2,15 minutes,266", "line 2: the period '15 minutes'"),
    (f"{HEAD}\nPM10,running 24 hour mean,50", "line 2: the period"),
    (f"{HEAD}\nNO2,year,forty", "line 2: the level 'forty'"),
    (f"{HEAD}\nNO2,year,", "line 2: the level ''"),
    ("pollutant;period;level\nCO;8h;10.000", "line 2: .*thousands"),
    (f"{HEAD}\nbenzene,year,3,4", "line 2: .*more cells than headings"),
    (f"{HEAD},allowed\nbenzene,year,3,4", "line 2: .*never be broken"),
    (f"{HEAD},limit\nNO2,hour,100,200", "line 2: two columns"),
    ("date,no2\n2020-01-01,4", "line 1: .*not the headings"),
    (f"{HEAD}\nbenzene,year,3.4\nNO2,year,40.0", "line 3: the level 40.0 is stricter"),
    # Titles, footers and rows that are no limit
    (f"Values in ppm\n{HEAD}\nCO,8h,9", "line 1: 'Values in ppm' is neither"),
    (f"{HEAD}\nSO2,day,90\nDrei Überschreitungen sind zulässig", "line 3: .* is neither"),
    (f"{HEAD}\nSO2,day,90\nNH3,,\n,hour,9", "line 3: 'NH3' is neither"),
    (f"{HEAD}\nSO2,day,90\nSO2;hour;300\nCO,day,9000", "line 3: 'SO2;hour;300' is neither"),
    # Counts and percentiles
    (f"{HEAD},allowed\nNO2,hour,200,99.8%", "line 2: .*whole number"),
    (f"{HEAD},allowed\nNO2,hour,200,3 days", "line 2: .*whole number"),
    (f"{HEAD},allowed\nNO2,hour,200,?", "line 2: .*whole number"),
    (f"{HEAD},allowed per month\nNO2,hour,200,2", "line 2: the column 'allowed per month'"),
    (f"{HEAD},allowed (%)\nNO2,hour,200,2", "line 2: the column"),
    (f"{HEAD},max\nNO2,hour,200,18", "line 2: the column 'max'"),
    (f"{HEAD},season\nO3,8h,60,peak", "line 2: the column 'season'"),
    (f"{HEAD},Percentile\nSO2,day,125,99.2", "line 2: percentiles are not supported"),
    (f"{HEAD} (P98)\nSO2,day,125", "line 1: .*not the headings"),
    (f"{HEAD},remarks\nSO2,day,125,3 veces por año", "line 2: .*holds a number"),
    (f"{HEAD}\nSO2,day,125 ug/m3 on 3 days", "line 2: the unit"),
    (f"{HEAD},allowed\nSO2,day,125,3\n,hour,350,", "line 3: allowed is blank"),
    # Units
    (f"{HEAD},in\nNO2,hour,100,ppb", "line 2: the column 'in'"),
    (f"{HEAD},unit\nNO2,hour,100,kg", "line 2: the unit 'kg'"),
    (f"{HEAD},unit\nCO,8h,90,0.1 ppm", "line 2: the unit"),
    (f"{HEAD},unit\nCO,8h,9 ppm,mg/m3", "line 2: .*two units"),
    (f"{HEAD},unit\nSO2,hour,75,ppb\nNO2,hour,100,", "line 3: unit is blank"),
    (f"{HEAD}\nSO2 [ppb],hour,75", "line 2: .*more than a pollutant's name"),
    (f"{HEAD}\nSO2 (vegetation),year,20", "line 2: .*more than a pollutant's name"),
    (f"{HEAD},force\nSO2,year,20,strong", "line 2: the force 'strong'"),
]


@pytest.mark.parametrize(("text", "cause"), UNCLEAR, ids=range(len(UNCLEAR)))
def test_an_unclear_table_is_refused_by_line_with_the_plain_form(tmp_path, text, cause):
    (path := tmp_path / "limits.csv").write_text(text, "utf-8")
    with pytest.raises(UserError, match=f"{cause}.*\n.*NO2,hour,200,ug/m3,18"):
        read_limits(path)


def test_no_sheet_of_a_workbook_is_passed_over(tmp_path):
    frame = pd.read_csv(io.StringIO(PLAIN))
    with pd.ExcelWriter(tmp_path / "limits.xlsx") as book:
        frame.to_excel(book, index=False)
        frame.rename(columns={"level": "Grenzwert"}).to_excel(book, sheet_name="More", index=False)
    with pytest.raises(UserError, match="line 1"):
        read_limits(tmp_path / "limits.xlsx")


def test_a_table_that_is_too_long_is_not_cut_short(tmp_path):
    (path := tmp_path / "limits.csv").write_text(f"{HEAD}\n" + "NO2,year,40\n" * 1001)
    with pytest.raises(UserError, match="more than 1,000 rows"):
        read_limits(path)
