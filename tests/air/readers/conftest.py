import pytest
from air.readers.advice import following_advice

import cgan_jax
from cgan_jax.air.readers import reading


@pytest.fixture
def saved_as(tmp_path):
    def saved_as(content, name="file"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return saved_as


@pytest.fixture
def read(saved_as):
    def read(content, **flags):
        return cgan_jax.read(saved_as(content), **flags)

    return read


@pytest.fixture(autouse=True)
def advice_must_work(monkeypatch):
    """Every refusal in these tests that proposes a flag is read again with it, and must get further."""
    monkeypatch.setattr(reading, "read_record", following_advice(reading.read_record))
