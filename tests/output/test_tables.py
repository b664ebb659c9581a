import pandas as pd

from cgan_jax.output.tables import as_csv


def test_text_cannot_start_a_formula_and_numbers_stay_numbers():
    table = pd.DataFrame({"=name": ["=1+1", " @a", "Park, east", None], "change": [-1.5, 2, 3, 4]})
    assert as_csv(table) == "'=name,change\n'=1+1,-1.5\n' @a,2.0\n\"Park, east\",3.0\n,4.0\n"
