"""The manual as a site: `sphinx-build docs build/site`. The pages are plain Markdown, without MyST's own syntax."""

import re

from sphinx.application import Sphinx

import cgan_jax

project = "cgan-jax"
release = cgan_jax.__version__
extensions = ["myst_nb"]
exclude_patterns = ["**/.ipynb_checkpoints", "tutorials/runs"]
nitpicky = True

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4  # as GitHub makes them
highlight_language = "text"
smartquotes = False  # readers copy quoted values and flags out of the text
nb_execution_mode = "off"  # the notebooks hold their outputs, and tests/test_tutorials.py runs them

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]


def add_contents(_: Sphinx, page: str, source: list[str]) -> None:
    """The sidebar follows the front page's sections and links. A page that is not among them is a warning."""
    if page != "index":
        return
    for section in source[0].split("\n## ")[1:]:
        caption = section.partition("\n")[0]
        entries = [f"{title} <{path}>" for title, path in re.findall(r"(?m)^- \[(.+?)\]\((.+?)\)", section)]
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *entries, "```", ""])


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
