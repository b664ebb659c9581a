import pytest

import cgan_jax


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
