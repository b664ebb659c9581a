"""Each network's table, as a description. Column names are in the form of `names.key`."""

from collections.abc import Mapping
from typing import NamedTuple

_STATIONS = [
    *("station", "site", "stationname", "sitename", "location", "locationname"),
    *(
        a + b
        for a in ("station", "stations", "site", "location")
        for b in ("id", "code", "no", "num", "number", "name")
    ),
    *(a + b for a in ("sensor", "device", "monitor") for b in ("id", "index", "name")),
    *("aqsid", "napsid", "codesite", "nomsite", "meetlocatieid", "estacion", "code", "member", "monitor", "city"),
]


class Layout(NamedTuple):
    """A role lists the names that its column may have, best first. The defaults describe a plain table."""

    name: str = "plain table"
    marks: str = ""  # columns that together identify the network
    sign: str = ""  # a pattern that the file's first rows must also show
    time: str = (
        "datetimelocal localtime datelocal datetime timestamp start starttime startdate datestart datetimebegin "
        "datededebut begindatumtijd from fromdate date dates time fecha fechahora datum zeit data day datetimeutc "
        "timestamputc dateutc timeutc utc end endtime enddate dateend datetimeend hourending"
    )
    hour: str = "time hour hr hora heure zeit uhrzeit timelocal starttime hourbeginning endtime hourending timeutc"
    value: str = (
        "value concentration conc measurement samplemeasurement reading rawconc valor wert messwert valeur waarde"
    )
    pollutant: str = (
        "pollutant parameter species variable component pollutantname parametername formula schadstoff komponente "
        "polluant contaminante"
    )
    station: str = " ".join(dict.fromkeys(_STATIONS))
    station_prefix: str = ""  # columns that a station's code is only unique within
    unit: str = "unit units uom einheit unite unidad eenheid"
    flag: str = (
        "validity valid isvalid invalid validation validez validite flag flags status qc qa quality qualifier measured"
    )
    zone: str = "timezone"
    period: str = ""  # rows count only where this column says "hour"
    statuses: Mapping[str, bool] = {}  # flags with a meaning of their own: valid or not
    pollutant_codes: Mapping[str, str] = {}
    station_pattern: str = ""  # the station's code within a longer identifier
    clock: str | None = None
    stamp: str | None = None
    date_order: str | None = None


_EEA_CODES = {"1": "SO2", "5": "PM10", "7": "O3", "8": "NO2", "9": "NOx", "10": "CO", "20": "benzene", "38": "NO"}

LAYOUTS = (
    Layout(
        "EEA CSV",
        marks="airpollutant concentration datetimebegin validity",
        time="datetimebegin",
        pollutant="airpollutant",
        station="airqualitystationeoicode airqualitystation",
        unit="unitofmeasurement",
        period="averagingtime",
        clock="UTC+01:00",
        stamp="start",
    ),
    Layout(
        "EEA Parquet",
        marks="samplingpoint pollutant start value validity",
        time="start",
        station="samplingpoint",
        station_pattern=r"[A-Z]{2}(?:\d{4}A|\d{5}|[A-Z]{2}\d{3})(?![A-Za-z\d])",
        pollutant_codes=_EEA_CODES | {"6001": "PM2.5"},
        period="aggtype",
        clock="UTC+01:00",
        stamp="start",
    ),
    Layout(
        "UK-AIR",
        marks="date time status",
        sign=r"uk-air|\b[um]gm-3",
        statuses={"n": True, "s": False},  # N is only "not verified yet"
        clock="UTC",
        stamp="end",
        date_order="dmy",
    ),
    Layout(
        "London Air",
        marks="site species readingdatetime value",
        time="readingdatetime",
        clock="UTC",
        stamp="start",
        date_order="dmy",
    ),
    Layout(
        "OpenAQ",
        marks="locationid parameter value",
        sign=r"datetimeutc|sensors_id|\butc\b",
        time="datetimelocal local datetime datetimeutc utc",
        station="locationname location locationid",
        stamp="end",
    ),
    Layout(
        "US EPA AQS",
        marks="statecode countycode datelocal timelocal samplemeasurement",
        station="sitenum sitenumber",
        station_prefix="statecode countycode",
        flag="",  # a qualifier only comments; an invalid hour has no value
        stamp="start",
    ),
    Layout(),
)
