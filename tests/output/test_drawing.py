import multiprocessing
import os
import signal
import time
from functools import partial

import loky
import matplotlib.style
import pytest

from cgan_jax.output.drawing import being_drawn
from cgan_jax.output.pages import panels, png


@pytest.mark.parametrize("cores", [1, 2])
def test_images_keep_their_names_and_ctrl_c_its_handler(monkeypatch, cores):
    monkeypatch.setattr(loky, "cpu_count", lambda: cores)
    handler = signal.getsignal(signal.SIGINT)
    with being_drawn((str(size), partial(bytes, size)) for size in range(9)) as images:
        assert signal.getsignal(signal.SIGINT) is handler
        assert dict(images) == {str(size): bytes(size) for size in range(9)}


def test_a_helper_draws_the_first_image_and_the_caller_the_last(monkeypatch, tmp_path):
    def first():
        (tmp_path / "begun").touch()
        while not (tmp_path / "last").exists():
            time.sleep(0.01)
        return os.getpid()

    def last():
        while not (tmp_path / "begun").exists():
            time.sleep(0.01)
        (tmp_path / "last").touch()
        return os.getpid()

    monkeypatch.setattr(loky, "cpu_count", lambda: 2)
    with being_drawn([("first", first), ("last", last)]) as images:
        drawn_by = dict(images)
    assert drawn_by["first"] != drawn_by["last"] == os.getpid()


def test_a_worker_of_the_users_own_pool_draws_by_itself():
    code = "import os; from cgan_jax.output.drawing import being_drawn\n"
    code += "with being_drawn([('one', os.getpid)]) as images: assert dict(images) == {'one': os.getpid()}"
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(exec, (code, {})) is None


def test_a_notebooks_style_does_not_reach_a_figure():
    draw = png(lambda: panels(1, 1, 1)[0])
    with matplotlib.style.context("dark_background"):
        in_the_dark = draw()
    assert in_the_dark == draw()
