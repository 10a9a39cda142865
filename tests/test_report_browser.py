import io
import os
from xml.etree import ElementTree

import genecurve as gc
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from browser import PROGRAM, Browser
from saved_models import MODELS, data, fitted

pytestmark = pytest.mark.skipif(
    PROGRAM is None and not os.environ.get("GENECURVE_REQUIRE_BROWSER"), reason="needs Chromium"
)
NAMES = "#genes tbody td:first-child"
MARKUP = [
    "</script><script>document.title='ran'</script>",
    "<img src=x onerror=\"document.title='ran'\">",
    "<!--<script>",
    "{{ 7 * 7 }} &amp; ${x}",
    "=1+1",
    r"$\frac{$",
    "__proto__",
    "NA",
    "NA",
    "β\u2028細胞",
]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    def show(fit, **options):
        fit.report(tmp_path / "report.html", **options)
        browser.open(tmp_path / "report.html")
        return browser

    yield show
    assert browser.errors == []
    requests = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    assert [url for url in requests if not url.startswith("data:")] == [
        (tmp_path / "report.html").as_uri()
    ]


def ranked(table):
    return list(table.sort_values("log10_pvalue", kind="stable").index)


def test_a_reader_can_sort_search_and_click(show, fit):
    page, table = show(fit), fit.test_association()
    page.click("#tests button:nth-child(2)")
    assert page.each(NAMES) == ranked(table)[:100]
    first = table.loc[ranked(table)[20]]
    headings, row = page.each("#genes th"), page.each("#genes tbody tr:nth-child(21) td")
    cells = dict(zip(headings, row, strict=True))
    shown = [float(cells[name]) for name in ("log2 range", "pvalue", "padj")]
    assert [cells["lineage 1"], cells["lineage 2"]] == list(first.filter(like="direction"))
    np.testing.assert_allclose(
        shown, first[["log2_fold_change", "pvalue", "padj"]].astype(float), rtol=0.05
    )
    assert sum(int(text.split()[0]) for text in page.each("#histogram rect")) == len(table)

    before = page.each("#curve .mean", "node.getAttribute('points')")
    page.click("#genes tbody tr:nth-child(7)")
    assert page.each("#gene") == [ranked(table)[6]]
    assert len(page.each("#curve .band")) == len(before) == 2
    assert page.each("#curve .mean", "node.getAttribute('points')") != before
    page.press("ArrowDown")
    assert page.each("#gene") == [ranked(table)[7]]

    for expected in (table["log2_fold_change"].idxmax(), table["log2_fold_change"].idxmin()):
        page.click("#genes th:nth-child(3)")
        assert page.each(NAMES)[0] == expected
    page.click("#genes th:nth-child(1)")
    assert page.each(NAMES)[:11] == [f"gene_{i}" for i in range(1, 12)]

    page.click("#tests button:nth-child(5)")
    page.click("#significant")
    pattern = fit.test_pattern()
    assert page.each(NAMES) == ranked(pattern[pattern["padj"] < 0.05])
    assert set(page.each("#heatmap .name")) == set(page.each(NAMES)[:50])
    third = "#heatmap .name + .name + .name"
    page.click(third)
    assert page.each("#gene") == page.each(third)[:1]

    page.click("#significant")
    page.type("#search", "GENE_11")
    assert (page.each(NAMES)[0], len(page.each(NAMES))) == ("gene_11", 11)
    page.type("#search", "gene_5, gene_7 absent")
    assert sorted(page.each(NAMES)) == ["gene_5", "gene_7"]


@pytest.mark.parametrize("name", MODELS)
def test_every_models_table_downloads_whole_and_every_gene_is_drawn(show, name):
    page = show(fitted(name))
    assert page.each("#curve .mean")
    expected = fitted(name).table()
    written = pd.read_csv(io.BytesIO(page.saved("#download")))
    expected = pd.read_csv(io.StringIO(expected.to_csv(index=False)))
    pd.testing.assert_frame_equal(written, expected, check_dtype=False, rtol=1e-4, atol=0)
    every_plot = """SHEETS.flatMap((sheet) => {
        chooseSheet(sheet);
        return table.listed.map((row) => (table.choose(row), byId("curve").innerHTML));
    }).join() + document.querySelector("main").innerHTML"""
    drawn = page.value(every_plot)
    assert not any(word in drawn for word in ("NaN", "undefined", "Infinity"))


def test_a_step_is_marked_where_it_is(show):
    values = np.random.default_rng(0).normal(size=40) + 8 * (np.arange(40) >= 25)
    page = show(gc.changepoints(values))
    [mark], dots = (
        page.each("#curve .mark", "node.getBBox().x"),
        page.each("#curve .dot", "node.cx.baseVal.value"),
    )
    assert mark == pytest.approx(dots[25], abs=0.01)


def test_names_and_labels_stay_text(show, tmp_path):
    samples = gc.simulate.timecourse(n_genes=len(MARKUP), n_conditions=2, dynamic=1, effect=3)
    samples.obs["<i>arm</i>"] = samples.obs["condition"].cat.rename_categories(MARKUP[:2])
    counts = samples.to_df().set_axis(MARKUP, axis=1)
    fit = gc.fit_timecourse(counts, "time", condition="<i>arm</i>", obs=samples.obs)
    page = show(fit)
    assert page.each(NAMES) == list(fit.table()["gene"])
    assert page.each("#curve .key title") == MARKUP[:2]
    written = pd.read_csv(io.BytesIO(page.saved("#download")), keep_default_na=False)
    assert set(written["gene"]) == {"'=1+1" if own == "=1+1" else own for own in MARKUP}
    figure = ElementTree.fromstring(page.saved("#heatmap .action"))
    assert "__proto__" in figure.itertext()
    assert MARKUP[1] in page.each("#design")[0]
    for name in MARKUP[:2]:
        page.type("#search", name)
        assert page.each("#gene") == [name]
    assert page.each("img, i, main script, header script") == []
    assert page.value("document.title") != "ran"
    assert not any(text in fit._repr_html_() for text in ("<script", "<img", "<i>"))


def test_a_whole_transcriptome_stays_small_and_can_be_searched(show, tmp_path):
    page = show(gc.fit_groups(gc.simulate.groups(3, 20_000), "~ condition"))
    assert (tmp_path / "report.html").stat().st_size < 3e6
    assert len(page.each(NAMES)) == 100
    page.value("""new Promise((done) => {
        byId("scroller").addEventListener("scroll", done);
        byId("scroller").scrollTop = 1e6;
    })""")
    assert len(page.each(NAMES)) == 200
    page.type("#search", "gene_20000")
    assert page.each("#gene") == ["gene_20000"]
    assert len(page.each("#curve .dot")) == 6


def test_the_ranked_table_opens_first_and_filters_by_effect_shape_and_module(show, fit):
    page, table = show(fit), fit.table()
    assert page.each(NAMES) == list(table["gene"][:100])
    assert {"shape", "module"} <= set(page.each("#meanings dt")) == set(page.each("#genes th"))
    page.type("#effect", "1.5")
    page.choose("[name=shape]", "up")
    rising = table.query("log2_fold_change >= 1.5 and direction == 'up'")
    assert 0 < len(rising) < (table["direction"] == "up").sum()
    assert page.each(NAMES) == list(rising["gene"])
    assert list(pd.read_csv(io.BytesIO(page.saved("#download")))["gene"]) == list(rising["gene"])

    page.type("#effect", "0")
    page.choose("[name=shape]", "any shape")
    page.choose("[name=cluster]", "module 2")
    page.click("#first-rows")
    members = list(table.query("cluster == 2")["gene"].unique())
    assert page.each(NAMES) == members
    page.click("#tests button:nth-child(3)")
    page.choose("[name=sign]", "negative effects")
    falls = fit.test_start_vs_end().loc[members].query("log2_fold_change < 0")
    assert page.each(NAMES) == ranked(falls)


def test_figures_download_with_their_title_and_legend(show, fit):
    page = show(fit)
    words = set(ElementTree.fromstring(page.saved("#curve .action")).itertext())
    assert {fit.table()["gene"][0], "lineage 1", "lineage 2", "pseudotime"} <= words
    image = plt.imread(io.BytesIO(page.saved("#curve .action:last-child")))
    assert image.shape[1] == 2240
    assert 0.02 < (image[..., :3] < 0.95).any(axis=2).mean() < 0.5


def test_gene_sets_are_ranked_and_lead_to_their_genes(show, fit):
    module = fit.table().query("cluster == 1")["gene"].unique()
    sets = {"first module": list(module), "others": [f"gene_{i}" for i in range(60, 90)]}
    page = show(fit, gene_sets=sets)
    assert "first module" in page.each("#sections tbody tr")[0]
    page.click("#tests nav + nav button")
    assert page.each(NAMES) == list(fit.gene_sets(sets).table()["set"])
    page.click("#details .action")
    assert set(page.each(NAMES)) == set(module)
    assert "first module" in page.each("#details")[0]


def test_genes_that_share_a_name_keep_their_own_plots(show):
    samples = gc.simulate.groups(3, 30, responsive=0.5)
    counts = samples.to_df().set_axis(["same"] * 30, axis=1)
    fit = gc.fit_groups(counts, "~ condition", obs=samples.obs)
    owners = show(fit).value("[...GENES.sheets[0].genes]")
    np.testing.assert_array_equal(fit.genes["mean"].iloc[owners], fit.table()["mean"])


def test_the_page_of_progression_has_its_charts_and_words(show):
    moved = gc.compare_progression(
        data("cells"), "pseudotime", "weight", condition="condition", donor="donor"
    )
    page = show(moved)
    assert len(page.each("#sections .mean")) == 6
    assert "C2 against C1" in page.each("#sections td")
    assert "NaN" not in page.value("document.querySelector('main').innerHTML")
    written = pd.read_csv(io.BytesIO(page.saved("#sections .action")))
    np.testing.assert_allclose(written["pvalue"], moved.test_progression()["pvalue"])


def test_a_swap_of_labels_is_told_at_the_top_and_ringed_in_the_plot(show):
    samples = gc.simulate.groups(6, 600, responsive=0.5)
    swapped = [samples.obs["condition"].eq(level).idxmax() for level in ("C1", "C2")]
    samples.obs.loc[swapped, "condition"] = ["C2", "C1"]
    page = show(gc.fit_groups(samples, "~ condition", donor=False))
    assert all(name in " ".join(page.each("header .warning")) for name in swapped)
    ringed = page.each("#sections circle[stroke] title")
    assert sorted(own.partition(":")[0] for own in ringed) == sorted(swapped)
    assert len(page.each("#sections figure")) == 4
