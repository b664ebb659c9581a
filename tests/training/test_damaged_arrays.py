"""A file of arrays that is damaged, or far too large, is refused in words and before it is unpacked."""

import tracemalloc
import zipfile

import numpy as np
import pytest

import cgan_jax
from cgan_jax.errors import UserError

REAL = np.random.default_rng(0).normal(size=(40, 6))


def refusals(path, read):
    """What is said of the file with every third byte changed, one at a time."""
    whole = path.read_bytes()
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        with pytest.raises(UserError) as refusal:
            read()
        yield str(refusal.value)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_damage_anywhere_in_an_npz_is_refused_or_harmless(tmp_path, compression):
    path = tmp_path / "data.npz"
    with zipfile.ZipFile(path, "w", compression) as archive, archive.open("samples.npy", "w") as file:
        np.save(file, np.ones((16, 2)))  # if they are read as they were saved, they are refused for being alike
    said = list(refusals(path, lambda: cgan_jax.fit(path, workdir=tmp_path / "w")))
    assert sum("Cannot read" in each for each in said) > len(said) / 2
    assert any("All samples are the same" in each for each in said)


def test_damage_to_the_header_of_an_npy_is_refused(tmp_path):
    path = tmp_path / "data.npy"
    np.save(path, np.zeros(0))
    said = list(refusals(path, lambda: cgan_jax.evaluate(real=REAL, synthetic=path)))
    assert sum("Cannot read" in each for each in said) > len(said) / 2


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"samples": (1000, 125_000)}, "up to 2,048 values"),
        ({"samples": (1000, 1000, 125)}, "up to 2,048 values"),
        ({"samples": (10**8, 24)}, "17.9 GiB, past the limit"),
        ({"samples": (1000, 24), "conditions": (1000, 125_000)}, "k from 1 to 1,024"),
        ({"samples": (1000, 24), "labels": (10**8,)}, "a row for each of the 1,000"),
    ],
)
def test_a_size_is_refused_from_the_header_alone(tmp_path, shapes, message):
    with zipfile.ZipFile(tmp_path / "data.npz", "w") as archive:
        for name, shape in shapes.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.lib.format.write_array_header_1_0(file, {"descr": "|i1", "fortran_order": False, "shape": shape})
    with pytest.raises(UserError, match=message):
        cgan_jax.fit(tmp_path / "data.npz", workdir=tmp_path / "w")


@pytest.mark.parametrize(("name", "save"), [("long.npy", np.save), ("long.npz", np.savez_compressed)])
def test_samples_too_long_to_be_scored_are_refused_before_they_are_converted(tmp_path, name, save):
    samples, evaluate = np.zeros((100, 100_000), np.int8), cgan_jax.evaluate
    save(tmp_path / name, **{"samples" if name.endswith("z") else "arr": samples})
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="a length of at most"):
            evaluate(real=REAL, synthetic=tmp_path / name)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 4 * samples.nbytes  # as floats they take eight times as much
