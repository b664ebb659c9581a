"""A page or table is replaced only if it is known to be one of ours."""

from pathlib import Path

from cgan_jax.errors import Setting, UserError


def check_mark(path: Path, mark: str) -> None:
    """Refuse a file that has content, and lacks `mark` near its start."""
    try:
        with path.open("rb") as file:
            start = file.read(10_000)
    except OSError:  # it is not there, or writing will say what is wrong
        return
    if start and mark.encode() not in start:
        raise UserError(
            f"{path} would be replaced, and it holds something else. Choose another place with ", Setting("out"), "."
        )
