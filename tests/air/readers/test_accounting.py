"""Every path and every name that was asked for ends as used, or as named with a reason."""

import zipfile

import pytest
from air.readers.tables import CLEAN, lines

import cgan_jax
from cgan_jax.air.readers import scanning
from cgan_jax.air.readers.reading import read_files, read_network, read_record
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError


def at(site, year=2021, header="no2 (ug/m3)"):
    return lines(f"date,site,{header}", lambda t, v: f"{t.replace(year=year)},{site},{v}")


TWO = lines("date,site,no2 (ug/m3),ws", lambda t, v: f"{t},Park,{v},1\n{t},Road,{2 * v},2")


@pytest.fixture
def madrid(tmp_path, monkeypatch):
    """A stand-in for the built-in record, with a year that is not the paper's."""
    (folder := tmp_path / "built-in").mkdir()
    for year in (2014, 2019):
        (folder / f"{year}.csv").write_text(at(4, year))
    monkeypatch.setenv("CGAN_JAX_DATA", str(folder))


@pytest.fixture
def assess(output, tmp_path):
    return lambda *arguments: output("assess", *arguments, f"--out={tmp_path}/page")


def test_the_papers_years_cut_the_built_in_record_only_when_it_stands_alone(madrid, saved_as):
    alone = cgan_jax.read("madrid")
    assert (alone.period[:4], alone.origin.dropped) == ("2019", {"values outside the period": 480})
    newer = saved_as(at(4, 2021))
    assert cgan_jax.read(["madrid", newer]).period == "2014-03-01 to 2021-03-20"
    assert 2021 in set(cgan_jax.assess(["madrid", newer]).table["year"])


def test_a_file_beside_the_built_in_record_is_not_taken_for_its_station(madrid, saved_as):
    other = saved_as(at(8), "other.csv")
    assert any(str(other) in note for note in cgan_jax.read(["madrid", other]).origin.notes)
    with pytest.raises(UserError, match="Some files name no station"):
        cgan_jax.read(["madrid", saved_as(CLEAN)])


@pytest.mark.parametrize(
    ("content", "flags", "reason"),
    [
        (at("Park", header="temp"), ["--pollutant=no2"], "files without NO2"),
        (at("Road"), ["--station=Park"], "files without NO2"),
        (at("Park", 2019), ["--from=2021"], "no hourly value in the period"),
        ("Read me first.", [], "files without hourly data"),
    ],
    ids=["another quantity", "another station", "another year", "no table"],
)
def test_a_path_that_gives_nothing_is_named_by_every_way_in(output, assess, saved_as, tmp_path, content, flags, reason):
    (folder := tmp_path / "more").mkdir()
    (folder / "extra.csv").write_text(content)
    paths = [saved_as(at("Park")), folder]
    for said in (output("inspect", *paths, *flags), assess(*paths, *flags)):
        assert reason in " ".join(said.split())
        assert str(folder) in said
    options = DataConfig(**{flag[2:].split("=")[0].replace("from", "start"): flag.split("=")[1] for flag in flags})
    notes = [read_files(paths, options).records()[0]["Park"].notes]
    notes += [] if options.station else [read_network(paths, "NO2", options)[0].origin.notes]
    assert all(any(reason in note and str(folder) in note for note in each) for each in notes)


def test_empty_folders_and_archives_and_links_to_folders_are_not_passed_over(saved_as, tmp_path):
    (folder := tmp_path / "more").mkdir()
    with pytest.raises(UserError, match="more has no files"):
        cgan_jax.read([saved_as(CLEAN), folder])
    (folder / "link").symlink_to(tmp_path)
    with zipfile.ZipFile(folder / "empty.zip", "w") as archive:
        archive.writestr("folder/", "")
    notes = " ".join(cgan_jax.read([saved_as(CLEAN), folder]).origin.notes)
    assert "link to a folder" in notes
    assert "archive without files" in notes


def test_a_file_of_covariates_that_has_none_is_named(read, saved_as):
    files = [saved_as(lines(f"date,{name}", lambda t, v: f"{t},{v}"), name) for name in ("temp", "rh")]
    notes = read(CLEAN, covariates="temp", covariate_file=files).covariates.notes
    assert f"Left out, files without the covariates: {files[1]}." in notes


def test_every_value_of_a_condition_must_be_in_some_row(assess, read, saved_as):
    with pytest.raises(UserError, match=r"No row has site=Raod\. Did you mean Road"):
        assess(saved_as(TWO), "--where=site=Park,Raod")
    with pytest.raises(UserError, match="No row has site=Raod"):
        read(TWO, where=["site=Park", "site=Raod"])
    assert read(at('"Park, North"'), where="site=Park, North").station == "Park, North"


def test_a_network_names_the_stations_and_values_that_give_nothing(saved_as):
    paths = [saved_as(TWO, "two"), saved_as(at("Old", 2019), "old"), saved_as(at("Mast", header="ws"), "mast")]
    records = read_network(paths, "NO2", DataConfig(start="2021", where=("site=Park,Road,Old,Mast,Site",)))
    notes = " ".join(records[0].origin.notes)
    assert [record.station for record in records] == ["Park", "Road"]
    assert all(text in notes for text in ("NO2 at Old", "stations without NO2: Mast", "No row has site=Site"))


def test_a_station_or_pollutant_that_was_asked_for_and_is_empty_is_named(saved_as):
    text = lines("date,site,no2,o3", lambda t, v: f"{t},Park,{v},\n{t},Road,,")
    records, refused = read_files(saved_as(text), DataConfig(station="Park,Road", pollutant="no2,o3")).channels()
    assert ([record.title for record in records], set(map(str, refused))) == (["NO2 at Park"], {"o3", "Road"})


def test_assess_names_every_quantity_that_it_did_not_judge_and_counts_the_hours_cut(assess, saved_as):
    path = saved_as(lines("date,no2 (ug/m3),o3 (ug/m3),no (ug/m3),so2,soot", lambda t, v: f"{t},{v},{v},{v},,{v}"))
    unjudged = " ".join(line for line in assess(path).splitlines() if line.startswith("Not judged"))
    assert all(name in unjudged for name in ("NO.", "SO2", "soot"))
    assert "O3" not in unjudged
    said = assess(path, "--pollutant=no2", "--to=2021-03-10")
    assert "not asked for: NO, O3, SO2, soot." in said
    assert "values outside the period: 240." in said


@pytest.mark.parametrize("apart", [False, True], ids=["their own covariates", "a file of covariates"])
def test_all_stations_with_covariates_are_read_in_one_pass_as_each_is_alone(saved_as, monkeypatch, apart):
    path, walked = saved_as(TWO), []
    flags = {"covariates": "ws", "covariate_file": str(saved_as(TWO, "weather")) if apart else None}
    alone = {site: read_record(path, DataConfig(station=site, **flags)).fingerprint() for site in ("Park", "Road")}
    walk = scanning.walk
    monkeypatch.setattr(scanning, "walk", lambda paths: walked.extend(paths) or walk(paths))
    found, skipped = read_files(path, DataConfig(station="all", **flags)).records()
    assert ({site: joint.fingerprint() for site, joint in found.items()}, skipped) == (alone, {})
    assert len(walked) == 1 + apart


def test_files_that_are_sites_of_their_own_keep_their_own_covariates(saved_as):
    paths = [saved_as(lines("date,no2,ws", lambda t, v, n=n: f"{t},{n * v},{n}"), f"site-{n}") for n in (1, 2)]
    found, _ = read_files(paths, DataConfig(covariates="ws")).records()
    assert [joint.covariates.values["ws"].mean() for joint in found.values()] == [1, 2]
