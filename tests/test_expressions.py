import genecurve as gc
import numpy as np
import pytest
from saved_models import data


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("scale(`my age`)", lambda age: (age - age.mean()) / age.std()),
        ("np.log(`my age` + 1)", np.log1p),
        ("I(`my age` - `my age`.mean())", lambda age: age - age.mean()),
        ("I(np.where(`my age` > 2, 1, 0))", lambda age: 1.0 * (age > 2)),
        ("I(`my age`.astype(int))", np.floor),
    ],
)
def test_a_computed_term_is_the_same_as_its_column(term, column):
    samples = data("samples").copy()
    samples.obs["my age"], samples.obs["own"] = samples.obs["age"], column(samples.obs["age"])
    fits = (gc.fit_groups(samples, f"~ {own}", donor=False) for own in (term, "own"))
    computed, given = (fit.test() for fit in fits)
    np.testing.assert_allclose(computed["log2_fold_change"], given["log2_fold_change"], rtol=1e-6)


def test_the_reference_level_can_be_chosen():
    for term in ("C(batch, Treatment('b'))", "C(batch, contr.treatment(base='b'))"):
        columns = gc.fit_groups(data("samples"), f"~ {term}").coefficients.columns
        assert [name[-5:] for name in columns[1:]] == ["[T.a]", "[T.c]"]


@pytest.mark.parametrize(
    "term", ["I(len(age))", "I(age.values)", "I(age[0])", "I((lambda: age)())"]
)
def test_other_python_is_refused_with_a_way_out(term):
    with pytest.raises(ValueError, match="as a column first"):
        gc.fit_gam(data("samples"), f"~ s(time) + {term}")
