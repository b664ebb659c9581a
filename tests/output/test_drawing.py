import signal
from functools import partial

from cgan_jax.output.drawing import being_drawn


def test_images_keep_their_names_and_ctrl_c_its_handler():
    handler = signal.getsignal(signal.SIGINT)
    with being_drawn((str(size), partial(bytes, size)) for size in range(9)) as images:
        assert signal.getsignal(signal.SIGINT) is handler
        assert dict(images) == {str(size): bytes(size) for size in range(9)}
