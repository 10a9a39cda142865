import base64
import html
import json
import re

import genecurve as gc
import numpy as np
import pytest
from genecurve.report import view_of
from genecurve.report.analysis import Analysis
from genecurve.report.columns import STATUSES
from genecurve.status import Status
from saved_models import MODELS, data, fitted


def page_of(fit, tmp_path, *tests, **options):
    fit.report(tmp_path / "report.html", *tests, **options)
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def numbers(page):
    """Those of the genes, with the page's arrays."""
    found = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', page)[1])
    return found["lists"][0] | {"arrays": found["arrays"]}


def decoded(page, stored):
    return np.frombuffer(base64.b64decode(numbers(page)["arrays"][stored["array"]]), stored["type"])


def methods(page):
    return html.unescape(re.search(r'id="methods">(.*?)</p>', page)[1])


def sheet(page, name):
    return next(own for own in numbers(page)["sheets"] if own["name"] == name)


def comparisons(page, name):
    column = next(own for own in sheet(page, name)["columns"] if own["name"] == "comparison")
    return column["words"]


def drawn(page, gene):
    """A gene's means, lower bounds, upper bounds and dots, and the size of one step."""
    picture = numbers(page)["pictures"][0]
    shares = np.frombuffer(base64.b64decode(re.search(r'id="shares-0"[^>]*>(.*?)<', page)[1]), "u1")
    low, high = decoded(page, picture["limits"]).reshape(-1, 2)[gene]
    values = low + shares.reshape(-1, picture["stride"])[gene] * (high - low) / 254
    size = sum(len(track["times"]) for track in picture["tracks"])
    dots = values[3 * size :][: len(picture["dots"]["times"])]
    return *values[: 3 * size].reshape(3, -1), dots, (high - low) / 254


@pytest.mark.parametrize("name", MODELS)
def test_every_model_has_a_report_and_a_summary_with_or_without_its_counts(name, tmp_path):
    fit = fitted(name)
    fit.save(tmp_path / "fit")
    loaded, page = gc.load(tmp_path / "fit"), page_of(fit, tmp_path)
    assert page == page_of(loaded, tmp_path, data=data(MODELS[name][0]))
    bare = numbers(page_of(loaded, tmp_path))
    assert bare["sheets"] == numbers(page)["sheets"]
    assert not any(picture["dots"]["times"] for picture in bare["pictures"])
    assert bare["ids"] == list(data(MODELS[name][0]).var_names)
    for own in bare["sheets"]:
        assert own["question"]
        assert "{gene}" not in own["question"]
        for column in own["columns"]:
            assert re.fullmatch(r"[^{}]+\.", column["meaning"]), column["name"]
            assert not re.search(r"_vs_|\[T\.", " ".join(column.get("words", [])))
    assert f"NumPy {np.__version__}" in page
    assert not re.search(r"https?:|\b(src|href)=", page)
    for summary in (repr(loaded), loaded._repr_html_()):
        assert re.search(r"12 ([a-zA-Z]+ ){0,2}genes", summary)
        assert f"{(fit.genes['status'] == 'ok').sum()} ok" in summary


def test_curves_bands_and_dots_are_those_of_the_fit(tmp_path):
    fit = fitted("timecourse")
    *bands, dots, step = drawn(page_of(fit, tmp_path), 5)
    expected = fit.predict(genes=[5], n_points=50)[["mean", "lower", "upper"]].T
    np.testing.assert_allclose(bands, expected * np.exp(fit.offset.mean()), atol=0.51 * step)
    np.testing.assert_allclose(dots, fit.observed([5], adjusted=True).iloc[:, 0], atol=0.51 * step)


def test_means_of_cells_follow_their_own_lineage(fit, tmp_path):
    page, gene = page_of(fit, tmp_path), int(fit.test_pattern()["log10_pvalue"].argmin())
    mean, _, _, dots, _ = drawn(page, gene)
    picture = numbers(page)["pictures"][0]
    places = zip(picture["dots"]["tracks"], picture["dots"]["times"], strict=True)
    curves, times = mean.reshape(2, -1), [track["times"] for track in picture["tracks"]]
    own, other = np.transpose(
        [[np.interp(t, times[k], curves[k]) for k in (j, 1 - j)] for j, t in places]
    )
    assert np.abs(dots - own).mean() < 0.3 * np.abs(dots - other).mean()


def test_a_test_of_groups_draws_the_variable_that_it_is_about(tmp_path):
    fit = fitted("groups")
    tests = {"age": fit.test(term="age"), "both": fit.test()}
    along, crossed = numbers(page_of(fit, tmp_path, tests))["pictures"]
    assert (along["axis"], along["grouped"]) == ("age", False)
    assert (len(crossed["tracks"]), crossed["grouped"]) == (4, True)


def test_own_tests_are_matched_by_gene(tmp_path):
    fit = fitted("donors")
    table = fit.test_condition("level")
    in_order = page_of(fit, tmp_path, {"level": table})
    assert page_of(fit, tmp_path, {"level": table.sort_values("pvalue")}) == in_order
    for bad, message in ((table.iloc[1:], "each gene"), (fit.genes, "pvalue and padj")):
        with pytest.raises(ValueError, match=message):
            page_of(fit, tmp_path, {"level": bad})
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == in_order


def test_the_methods_say_what_was_chosen(tmp_path):
    options = {"offset": "library", "dispersion": "gene", "method": "GCV", "bs": "cr"}
    page = page_of(
        gc.fit_timecourse(data("samples"), "time", **{"subject": False} | options), tmp_path
    )
    for words in ("the log library size.", "each gene alone", "by GCV", "cubic regression"):
        assert words in page


def test_a_fit_with_nothing_to_show_still_has_a_report(tmp_path):
    samples = data("samples")
    no_curve = page_of(gc.fit_gam(samples, "~ condition", subject=False), tmp_path)
    assert "no curve to draw" in no_curve
    all_zero = page_of(gc.fit_timecourse(samples, "time", genes=[3], subject=False), tmp_path)
    assert sheet(all_zero, "time")["subtitle"] == "0 genes with padj < 0.05"


def test_data_that_changed_after_the_fit_are_not_drawn(tmp_path):
    samples = data("samples").copy()
    fit = gc.fit_timecourse(samples, "time", subject=False)
    samples.X[0] *= 2
    [picture] = numbers(page_of(fit, tmp_path))["pictures"]
    assert picture["dots"]["times"] == []
    assert "changed since the fit" in picture["caption"]


@pytest.mark.parametrize(
    ("n_genes", "is_cut", "options", "words"),
    [
        (600, False, {}, "corrected for composition by the trimmed mean of M-values (TMM"),
        (600, False, {"unit": "cell"}, "log library size, corrected for composition so that"),
        (600, True, {}, "before the matrix was cut, corrected for composition so that"),
        (100, True, {}, "over all genes, before the matrix was cut."),
        (3, False, {}, "The offset was the log library size."),
        (100, True, {"controls": ["gene_1", "gene_2"]}, "set by control genes."),
    ],
)
def test_the_methods_say_how_the_depth_was_set(n_genes, is_cut, options, words, tmp_path):
    samples = gc.simulate.groups(4, n_genes)
    if is_cut:
        samples.obs["total_counts"] = 3 * samples.to_df().sum(axis=1)
    page = page_of(gc.fit_groups(samples, "~ condition", **options), tmp_path)
    assert words in methods(page)


def test_a_summary_names_each_level_once():
    samples = gc.simulate.groups(4, 30)
    samples.obs["kind"] = ["x", "y"] * (samples.n_obs // 2)
    analysis = Analysis(view_of(gc.fit_groups(samples, "~ condition", split_by="kind")))
    last = analysis.view.summary(analysis.tests, [])[-1]
    assert last.startswith("y: condition")
    glossary = analysis.glossary()
    assert "ok" in glossary.query("column == 'status'")["value"].tolist()
    assert not glossary["meaning"].str.contains("bold|page").any()


def test_a_difference_in_amplitude_is_not_called_a_fold_change(tmp_path):
    samples = gc.simulate.rhythms(n_genes=20, n_conditions=2)
    page = page_of(gc.fit_rhythms(samples, "time", period=24, condition="condition"), tmp_path)
    headings = [own["heading"] for own in sheet(page, "condition_amplitude")["columns"]]
    assert "log2 amplitude difference" in headings


def test_every_status_is_explained():
    assert set(STATUSES) == {status.label for status in Status}


def test_comparisons_of_curves_are_in_words(tmp_path):
    cells = data("cells").copy()
    cells.obsm["fates"] = cells.obs[["weight_1", "weight_2"]].set_axis(["My_vs_x", "Ery"], axis=1)
    cells.obs["sex"] = np.array(["F", "M"])[np.arange(len(cells)) % 2]
    options = {"condition": ["condition", "sex"], "donor": False, "k": 4}
    fit = gc.fit_lineages(cells, "pseudotime", "fates", **options)
    tests = {
        "pattern": fit.test_pattern(conditions="C1_F"),
        "sex": fit.test_condition("level", term="sex", lineages="Ery", window=(0.1, 0.6)),
        "both": fit.test_condition(term="interaction", min_log2_fold_change=0.5),
    }
    page = page_of(fit, tmp_path, tests)
    assert "Ery, C2_F" in comparisons(page, "results")
    assert comparisons(page, "pattern") == ["Ery against My_vs_x"]
    assert comparisons(page, "sex") == ["M against F, averaged over condition"]
    assert "C2 against C1, in M minus that in F, on Ery" in comparisons(page, "both")
    assert "from 0.1 to 0.6" in sheet(page, "sex")["question"]
    assert "“both” asks for a log2 fold change beyond 0.5" in methods(page)


def test_comparisons_of_groups_say_what_they_are_averaged_over(tmp_path):
    fit, levels = fitted("groups"), ("condition", "C2", "C1")
    first, second = data("bulk").obs["cell_type"].cat.categories
    expected = {
        "C2 against C1, averaged over the samples' cell_type": fit.test(levels),
        f"C2 against C1, where cell_type is {second}": fit.test(levels, at={"cell_type": second}),
        f"C2 against C1, where cell_type is {first}": fit.test("condition[T.C2]"),
        f"C2 against C1, in {second} minus that in {first}": fit.test(),
    }
    page = page_of(fit, tmp_path, expected)
    for words in expected:
        assert f"The comparison is {words}, adjusted for age." in sheet(page, words)["question"]


def test_the_methods_claim_only_what_was_done(tmp_path):
    samples = data("samples")
    few_times = gc.fit_timecourse(samples[samples.obs["time"] < 3].copy(), "time", subject=False)
    text = methods(page_of(few_times, tmp_path))
    assert "time was fitted as a factor" in text
    assert not re.search("spline|smoothed|additive|random", text)
    assert "smooth curve" not in repr(few_times)
    assert "a level for each subject" in methods(page_of(fitted("timecourse"), tmp_path))
    assert "smoothed" not in methods(page_of(fitted("rhythms"), tmp_path))
    assert "moderation" in methods(page_of(fitted("groups"), tmp_path))
    few_genes = gc.fit_groups(gc.simulate.groups(4, 5), "~ condition")
    assert not re.search("moderat|shrunk", methods(page_of(few_genes, tmp_path)))


def test_a_long_table_keeps_each_genes_clearest_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("genecurve.report.sheets._MOST_ROWS", 30)
    fit = fitted("donors")
    page, expected = page_of(fit, tmp_path), fit.table().groupby("gene").head(2)
    ranked = sheet(page, "results")
    assert list(fit.genes.index[decoded(page, ranked["owners"])]) == list(expected["gene"])
    assert "only the first 2 rows" in ranked["question"]
