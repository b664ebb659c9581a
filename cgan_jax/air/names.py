"""The many spellings of a pollutant, a unit or a column, each brought to one."""

import functools
import re
import tomllib
import unicodedata
from pathlib import Path

from cgan_jax.errors import UserError

_VOCABULARY = tomllib.loads(Path(__file__).with_name("pollutants.toml").read_text("utf-8"))
POLLUTANTS: dict[str, str] = _VOCABULARY["spellings"]
_FILLERS = set(_VOCABULARY["words"]["filler"].split())
_OTHER_QUANTITY = set(_VOCABULARY["words"]["other"].split())
_LONGEST_SPELLING = 6  # words
_remembered = functools.lru_cache(maxsize=2**14)  # every file of a network repeats the same names
_UNIT = re.compile(
    r"(?<![a-z])(?:(?P<mass>[umn]|micro|milli)g(?:rams?)?[\s./_-]*(?:per)?[\s_]*(?:m[\^_]?-?3|cubic met)"
    r"|(?P<ratio>pp(?:b|m|hm))v?(?![a-z]))"
)
_SCALE = re.compile(rf"(?:^|[(\[]|\bin )\s*(0[.,]0*1|10+) ?(?={_UNIT.pattern})")
_SYMBOL = rf"(?:{'|'.join(_VOCABULARY['words']['unit'].split())})s?(?:(?:\^|\*\*)?-?[1-3])?"
_ANY_UNIT = re.compile(rf"(?:0[.,]0*1 ?|1/10 |1/)?{_SYMBOL}(?:(?: ?[./*·_] ?| per | ){_SYMBOL}){{0,3}}")
_BRACKETS = re.compile(r"[(\[](.*?)[)\]]")

# Micrograms a cubic metre in one ppb, at 20 °C and 1013 hPa as European assessments take them.
PER_PPB = {"NO2": 1.9125, "NOx": 1.9125, "NO": 1.2474, "O3": 1.9954, "SO2": 2.6633, "CO": 1.1644, "benzene": 3.2472}


@_remembered
def plain(text: str) -> str:
    """Lower case, without accents, superscripts or HTML tags."""
    letters = unicodedata.normalize("NFKD", re.sub(r"</?su[bp]>", "", text, flags=re.IGNORECASE)).casefold()
    return "".join(c for c in letters if not unicodedata.combining(c)).replace("μ", "u").replace("−", "-")


@_remembered
def key(text: str) -> str:
    """What is left of a name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", plain(text))


_BY_SPELLING = {key(spelling): name for name, spellings in POLLUTANTS.items() for spelling in spellings.split()}


def without_brackets(heading: str) -> str:
    return _BRACKETS.sub("", heading).strip() or heading.strip()


def pollutant_name(heading: str) -> str:
    """'NO2' for any spelling of it. Another quantity keeps its own name, without the unit."""
    pollutant, rest = find_pollutant(heading)
    return pollutant if pollutant and not rest else without_brackets(heading)


def is_pollutant(heading: str) -> bool:
    """Whether a heading is a known pollutant and nothing more."""
    return pollutant_name(heading) in POLLUTANTS


@_remembered
def find_pollutant(heading: str) -> tuple[str | None, str]:
    """The one pollutant that a heading names, and what else it says: 'Park Road OZONE 1h [ppb]' gives O3, Park Road."""
    text = unicodedata.normalize("NFKC", re.sub(r"(?i)</?su[bp]>", "", heading))
    text = re.sub(r"(?i)(?<=[a-z\d])(concentration|conc|value|mean)\b", r" \1", text)
    text = re.sub(r"(?i)(pm[ _]?10?)[._,]0(?!\d)", r"\1", text)  # PM1.0 is not PM10
    text = text.replace("AQI & Speciation", "")  # the US EPA's words for a plain concentration
    text = re.sub(r"(?i)pm[ _]?(?:10 ?[-–] ?2[.,]5|2[.,]5 ?[-–] ?10(?!\d))", "coarse", text)
    outside_brackets = _find_among_words(_BRACKETS.sub(" ", text))
    return outside_brackets if outside_brackets[0] else _find_among_words(text)  # as in 'Particles (PM10)'


def _find_among_words(text: str) -> tuple[str | None, str]:
    text = re.sub(_UNIT.pattern + r"[a-z]*", " ", text.replace("μ", "u"), flags=re.IGNORECASE)
    written = re.findall(r"[^\W_]+", text)
    keys = [key(word) for word in written]
    found, rest, at = set(), [], 0
    while at < len(keys):
        ends = range(min(len(keys), at + _LONGEST_SPELLING), at, -1)
        end = next((end for end in ends if "".join(keys[at:end]) in _BY_SPELLING), None)
        # Among other words, 'No' and 'Co' are seldom gases.
        is_a_word = written[at] in ("No", "no", "Co", "co") and not _FILLERS.issuperset(keys[:at] + keys[end or at :])
        if end and not is_a_word:
            found.add(_BY_SPELLING["".join(keys[at:end])])
            at = end
        else:
            rest.append(written[at])
            at += 1
    if len(found) != 1 or _OTHER_QUANTITY.intersection(map(key, rest)):
        return None, ""
    if _FILLERS.issuperset(map(key, rest)):
        return found.pop(), ""
    while key(rest[-1]) in _FILLERS and not rest[-1].isdigit():
        rest.pop()
    return found.pop(), " ".join(rest)


@_remembered
def concentration_unit(text: str) -> str | None:
    """'ug/m3', 'mg/m3', 'ng/m3', 'ppb', 'pphm' or 'ppm', where the text holds one."""
    if not (found := _UNIT.search(re.sub(r"parts per ([bm])illion", r"pp\1", plain(text)))):
        return None
    return found["ratio"] or {"micro": "u", "milli": "m"}.get(found["mass"], found["mass"]) + "g/m3"


def unit_of_values(text: str) -> str | None:
    """As `concentration_unit`, with the scale that keeps some networks' values whole, as in '0.1 ppm'."""
    if scale := _SCALE.search(plain(text)):
        return f"{scale[1].replace(',', '.')} {concentration_unit(text)}"
    return concentration_unit(text)


def unit_name(text: str) -> str | None:
    return unit_of_values(text) or text.strip() or None


def declared_unit(text: str | None) -> str | None:
    """The unit that the user gave. It holds for all that is read, so of a list only one could be right."""
    if text and (re.search(r"[,;](?!\d)", text) or len(_UNIT.findall(plain(text))) > 1):
        raise UserError(
            f"`unit` takes one unit for all pollutants, and not {text}. Take one pollutant at a time, or write each "
            "unit in its column's heading, as in no2 (ppb)."
        )
    return unit_name(text or "")


def unit_in_heading(heading: str) -> str | None:
    """Brackets often hold a method or a height, so only a known unit counts; after a pollutant, a concentration."""
    if (unit := unit_of_values(heading)) or find_pollutant(heading)[0]:
        return unit
    return next((text for text in reversed(_BRACKETS.findall(heading)) if _ANY_UNIT.fullmatch(plain(text))), None)


def pretty_unit(unit: str | None) -> str:
    return "unit unknown" if unit is None else unit.replace("ug/m3", "µg/m3").replace("g/m3", "g/m³")


def to_micrograms(unit: str, pollutant: str) -> float | None:
    """The factor that takes a value to µg/m³, where there is one."""
    if scale := _SCALE.match(unit):
        factor = to_micrograms(unit[scale.end() :], pollutant)
        return factor and factor * float(scale[1].replace(",", "."))
    in_ppb = {"ppb": 1, "pphm": 10, "ppm": 1000}
    if unit in in_ppb and pollutant in PER_PPB:
        return PER_PPB[pollutant] * in_ppb[unit]
    return {"ug/m3": 1.0, "mg/m3": 1000.0, "ng/m3": 0.001}.get(unit)


@_remembered
def words(heading: str) -> list[str]:
    """'NO2_ValidityFlag.1' gives no2, validity and flag. pandas adds the .1 to a repeated heading."""
    return re.findall(r"[a-z\d]+", plain(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-z]{2})\.\d+$", " ", heading)))


@_remembered
def station_key(station: str) -> str:
    """Madrid's station 4 is also written 004 and 28079004."""
    return re.sub(r"^(28079(?=\d{3}$))?0*(?=\d+$)", "", key(station.removesuffix(".0")))
