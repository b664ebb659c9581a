"""The many spellings of a pollutant, a unit or a column, each brought to one."""

import re
import unicodedata

POLLUTANTS = {
    "NO2": "no2 nitrogendioxide dioxidodenitrogeno stickstoffdioxid dioxydedazote",
    "NO": "no nitricoxide nitrogenmonoxide",
    "NOx": "nox noxasno2 nitrogenoxides oxidesofnitrogen nitrogenoxidesasnitrogendioxide nitrogenoxidesasno2",
    "O3": "o3 ozone ozono ozon",
    "SO2": "so2 sulphurdioxide sulfurdioxide",
    "CO": "co carbonmonoxide",
    "PM10": "pm10 pm10particulatematter pm10particulate particulatematter10m",
    "PM2.5": "pm25 pm25particulatematter pm25particulate particulatematter25m",
    "benzene": "benzene c6h6",
}
_BY_SPELLING = {spelling: name for name, spellings in POLLUTANTS.items() for spelling in spellings.split()}
_UNIT = re.compile(
    r"(?<![a-z])(?:(?P<mass>[umn]|micro|milli)g(?:rams?)?[\s./_-]*(?:per)?[\s_]*(?:m[\^_]?-?3|cubic met)"
    r"|(?P<ratio>pp[bm])v?(?![a-z]))"
)
_BRACKETS = re.compile(r"[(\[](.*?)[)\]]")

# Micrograms a cubic metre in one ppb, at 20 °C and 1013 hPa as European assessments take them.
PER_PPB = {"NO2": 1.9125, "NOx": 1.9125, "NO": 1.2474, "O3": 1.9954, "SO2": 2.6633, "CO": 1.1644, "benzene": 3.2472}


def _plain(text: str) -> str:
    """Lower case, without accents, superscripts or HTML tags."""
    letters = unicodedata.normalize("NFKD", re.sub(r"</?su[bp]>", "", text, flags=re.IGNORECASE)).casefold()
    return "".join(c for c in letters if not unicodedata.combining(c)).replace("μ", "u").replace("−", "-")


def key(text: str) -> str:
    """What is left of a name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", _plain(text))


def pollutant_name(heading: str) -> str:
    """'NO2' for any spelling of it. Another quantity keeps its own name, without the unit."""
    bare = key(_UNIT.sub("", _BRACKETS.sub("", _plain(heading))).rpartition(": ")[2] or heading)  # after a site's name
    bare = re.sub(r"(concentration|conc|value|mean|hourly|in|localconditions|principal|total010umstp)+$", "", bare)
    return _BY_SPELLING.get(bare) or _BRACKETS.sub("", heading).strip() or heading.strip()


def concentration_unit(text: str) -> str | None:
    """'ug/m3', 'mg/m3', 'ng/m3', 'ppb' or 'ppm', where the text holds one."""
    if not (found := _UNIT.search(re.sub(r"parts per ([bm])illion", r"pp\1", _plain(text)))):
        return None
    return found["ratio"] or {"micro": "u", "milli": "m"}.get(found["mass"], found["mass"]) + "g/m3"


def unit_name(text: str) -> str | None:
    return concentration_unit(text) or text.strip() or None


def unit_in_heading(heading: str) -> str | None:
    """Brackets after a pollutant often hold a method, so there only a concentration counts."""
    if (unit := concentration_unit(heading)) or pollutant_name(heading) in POLLUTANTS:
        return unit
    return next(iter(_BRACKETS.findall(heading)), None)


def pretty_unit(unit: str | None) -> str:
    return "unit unknown" if unit is None else unit.replace("ug/m3", "µg/m3").replace("g/m3", "g/m³")


def to_micrograms(unit: str, pollutant: str) -> float | None:
    """The factor that takes a value to µg/m³, where there is one."""
    if unit in ("ppb", "ppm") and pollutant in PER_PPB:
        return PER_PPB[pollutant] * (1000 if unit == "ppm" else 1)
    return {"ug/m3": 1.0, "mg/m3": 1000.0, "ng/m3": 0.001}.get(unit)


def words(heading: str) -> list[str]:
    """'NO2_ValidityFlag.1' gives no2, validity and flag. pandas adds the .1 to a repeated heading."""
    return re.findall(r"[a-z\d]+", _plain(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-z]{4})\.\d+$", " ", heading)))


def station_key(station: str) -> str:
    """Madrid's station 4 is also written 004 and 28079004."""
    return re.sub(r"^(28079)?0*(?=\d{1,3}$)", "", key(station))
