import io

import pandas as pd
import pytest

from cgan_jax.errors import UserError
from cgan_jax.limits.own_table import read_limits

PLAIN = """pollutant,period,level,unit,allowed
NO2,hour,200,ug/m3,18
NO2,year,40,ug/m3,
benzene,year,3.4,ug/m3,
CO,8h,10,mg/m3,0
"""
TYPED = """Air quality objectives;;;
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


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pollutant,period,level\nSO2,15 minutes,266", "line 2: the period '15 minutes'"),
        ("pollutant,period,level\nPM10,running 24 hour mean,50", "line 2: the period"),
        ("pollutant,period,level\nNO2,year,forty", "line 2: the level 'forty'"),
        ("pollutant,period,level\nNO2,year,", "line 2: the level ''"),
        ("pollutant;period;level\nCO;8h;10.000", "thousands"),
        ("pollutant,period,level\nbenzene,year,3,4", "more cells than headings"),
        ("pollutant,period,level,allowed\nbenzene,year,3,4", "never be broken"),
        ("pollutant,period,level,allowed\nNO2,hour,200,99.8%", "whole number"),
        ("pollutant,period,level,max\nNO2,hour,200,18", "column max holds a number"),
        ("pollutant,period,level,in\nNO2,hour,100,ppb", "column in holds a unit"),
        ("pollutant,period,level,limit\nNO2,hour,100,200", "two columns"),
        ("pollutant,period,level,unit\nNO2,hour,100,kg", "unit kg"),
        ("date,no2\n2020-01-01,4", "needs the headings"),
        ("pollutant,period,level\n" + "NO2,year,40\n" * 1001, "more than 1,000 rows"),
    ],
    ids=range(14),
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "limits.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_limits(path)
