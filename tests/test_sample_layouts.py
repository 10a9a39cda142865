"""Bulk pipelines' output, annotated tables and tables of series."""

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from layouts import IDS, SYMBOLS, VALUES, lines, notes, write

SAMPLES = ["s1", "s2", "s10"]
OBS = pd.DataFrame({"hour": [1, 2, 10]}, SAMPLES)
LENGTHS = [100.0, 200.0, 300.0, 400.0, 500.0]
ONES = [1] * 5


def salmon(counts, ids=IDS, lengths=LENGTHS, tpm=ONES):
    return lines(
        ids, ONES, lengths, tpm, counts, header="Name\tLength\tEffectiveLength\tTPM\tNumReads"
    )


def kallisto(counts):
    header = "target_id\tlength\teff_length\test_counts\ttpm"
    return lines(IDS, ONES, LENGTHS, counts, ONES, header=header)


def rsem(counts, first="gene_id\ttranscript_id(s)", ids=IDS, lengths=LENGTHS):
    header = f"{first}\tlength\teffective_length\texpected_count\tTPM\tFPKM"
    return lines(ids, IDS, ONES, lengths, counts, ONES, ONES, header=header)


def star(unstranded, forward, reverse):
    names = ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"]
    return lines(names, *[[9000] * 4] * 3) + lines(IDS, unstranded, forward, reverse)


def featurecounts(counts):
    header = "# Program:featureCounts v2.0.6\nGeneid\tChr\tStart\tEnd\tStrand\tLength\tx/hits.bam"
    return lines(IDS, ONES, ONES, ONES, ["+"] * 5, LENGTHS, counts, header=header)


def gdc(counts):
    header = (
        "# gene-model: GENCODE v36\ngene_id\tgene_name\tunstranded\tstranded_first\tstranded_second"
    )
    return lines(
        IDS, SYMBOLS, counts, counts // 2, counts // 2, header=header + "\nN_unmapped\t\t5\t5\t5"
    )


def write_samples(folder, name, text, values=VALUES):
    for sample, counts in zip(SAMPLES, values, strict=True):
        write(folder / name.format(sample), text(counts))


def assert_read(path, values=VALUES, genes=IDS, obs=OBS, **options):
    adata = gc.read(path, obs, **options)[SAMPLES]
    np.testing.assert_allclose(adata.X, values)
    assert adata.var_names.tolist() == genes
    return adata


COUNTERS = {
    "{}.txt": lambda counts: lines(IDS, counts),
    "{}_counts.csv": lambda counts: lines(IDS, counts, header="gene,count", separator=","),
    "{}/counts.txt.gz": lambda counts: lines(IDS, counts, separator=" "),
    "{}.tsv": lambda counts: lines(IDS, counts, header="\thits.bam") + "__no_feature\t7\n",
    "{}.htseq": lambda counts: lines(IDS, SYMBOLS, counts) + "__no_feature\t\t7\n",
    "{}.featureCounts.txt": featurecounts,
    "{}ReadsPerGene.out.tab": lambda counts: star(counts, counts // 2, counts // 2),
    "star/{}/ReadsPerGene.out.tab.gz": lambda counts: star(counts + 9, counts // 20, counts),
    "{}.rna_seq.augmented_star_gene_counts.tsv": gdc,
}
QUANTIFIERS = {
    "{}/quant.sf": salmon,
    "{}/salmon/quant.sf.gz": salmon,
    "{}_quant.sf": salmon,
    "out/{}/abundance.tsv": kallisto,
    "{}.genes.results": rsem,
}


@pytest.mark.parametrize("name", COUNTERS | QUANTIFIERS)
def test_a_file_for_each_sample(tmp_path, name):
    values = VALUES + 0.25 * (name in QUANTIFIERS) if name in QUANTIFIERS else VALUES
    write_samples(tmp_path, name, (COUNTERS | QUANTIFIERS)[name], values)
    OBS.to_csv(tmp_path / "samples.csv")
    write(tmp_path / "s1.featureCounts.txt.summary", "Status\ts1.bam\nAssigned\t94\n")
    write(tmp_path / "._s1.txt", "junk")
    write(tmp_path / "README", "Counted on Monday.")
    assert_read(tmp_path, values, obs=None)
    adata = assert_read(tmp_path, values, obs=tmp_path / "samples.csv")
    if name in QUANTIFIERS:
        assert adata.uns["genecurve_counts"]
        assert set(adata.layers) - {None} == {"effective_length"}
        assert adata.layers["effective_length"].tolist() == [LENGTHS] * 3
        one = gc.read(tmp_path / name.format("s2"))
        assert one.to_df().T.to_dict("list") == {"s2": values[1].tolist()}


@pytest.mark.parametrize(
    ("shares", "strand"),
    [
        ([0.95, 0.9, 0.97], "forward"),
        ([0.05, 0.1, 0.03], "reverse"),
        ([0.5, 0.48, 0.52], "unstranded"),
        ([0.95, 0.05, 0.05], "unstranded"),
        ([0.01, 0.01, 0.01], "unstranded"),
    ],
)
def test_stars_column_follows_the_library(tmp_path, shares, strand):
    total = 100 * VALUES
    forward = (total * np.c_[shares]).astype(int)
    columns = {"unstranded": total, "forward": forward, "reverse": total - forward}
    rows = np.stack(list(columns.values()), axis=1)
    write_samples(tmp_path, "{}_ReadsPerGene.out.tab", lambda row: star(*row), rows)
    adata = assert_read(tmp_path, columns[strand])
    assert f"STAR's {strand} counts" in notes(adata)
    assert ("do not share" in notes(adata)) == (np.ptp(shares) > 0.5)
    np.testing.assert_array_equal(adata.layers["forward"], forward)


def test_a_strand_that_parts_overlapping_genes_is_used(tmp_path):
    write_samples(tmp_path, "{}.tab", lambda own: star(own - (own == 400), 0 * own, own))
    assert_read(tmp_path)


def test_genes_are_aligned_by_name_and_must_be_the_same(tmp_path):
    write_samples(tmp_path, "{}.txt", COUNTERS["{}.txt"])
    write(tmp_path / "s2.txt", lines(IDS[::-1], VALUES[1, ::-1]))
    assert_read(tmp_path)
    write(tmp_path / "s2.txt", lines(IDS[1:], VALUES[1, 1:]))
    with pytest.raises(ValueError, match=f"same genes.*{IDS[0]}"):
        gc.read(tmp_path)
    write(tmp_path / "s2.txt", lines(IDS, ["many", *VALUES[1, 1:]], header="gene\tn"))
    with pytest.raises(ValueError, match="'many'"):
        gc.read(tmp_path)


def test_two_programs_in_one_folder(tmp_path):
    write_samples(tmp_path, "{}.genes.results", rsem)
    write_samples(tmp_path, "{}_ReadsPerGene.out.tab", lambda own: star(2 * own, own, own))
    assert "*_ReadsPerGene.out.tab" in notes(assert_read(tmp_path))
    assert_read(tmp_path / "*_ReadsPerGene.out.tab", 2 * VALUES)
    (tmp_path / "s2.genes.results").unlink()
    with pytest.raises(ValueError, match="also STAR files.*pattern"):
        gc.read(tmp_path)


def test_rsem_gives_genes_unless_transcripts_are_to_be_summed(tmp_path):
    write_samples(tmp_path, "{}.genes.results", lambda own: rsem(own, lengths=[0, *LENGTHS[1:]]))
    isoforms = "transcript_id\tgene_id"
    write_samples(tmp_path, "{}.isoforms.results", lambda own: rsem(own, isoforms, "abcde"))
    assert assert_read(tmp_path).layers["effective_length"].min() == 1
    assert_read(tmp_path, VALUES.sum(1)[:, None], ["g"], tx2gene=dict.fromkeys("abcde", "g"))


TRANSCRIPTS, GENES = [f"ENST{i}" for i in range(5)], ["A", "A", "B", "B", "C"]
MAPS = {
    "dict": dict(zip(TRANSCRIPTS, GENES, strict=True)),
    "series": pd.Series(GENES, TRANSCRIPTS),
    "frame": pd.DataFrame({"TXNAME": TRANSCRIPTS, "GENEID": GENES}),
    "indexed frame": pd.DataFrame({"gene": GENES}, TRANSCRIPTS),
    "bare": lines(TRANSCRIPTS, GENES),
    "genes first": lines(
        GENES, TRANSCRIPTS, header="Gene stable ID,Transcript stable ID", separator=","
    ),
    "symbols": lines(TRANSCRIPTS, GENES, map(str.lower, GENES)),
    "write.csv": pd.DataFrame({"tx": TRANSCRIPTS, "gene_id": GENES}).to_csv(),
}


@pytest.mark.parametrize("ending", ["", ".2|ENSG1.1|"])
@pytest.mark.parametrize("form", MAPS)
def test_transcripts_are_summed_with_weighted_lengths(tmp_path, form, ending):
    tpm = [[3, 1, 1, 0, 0], [1, 1, 0, 1, 0], [1, 0, 0, 0, 0]]
    ids = [name + ending for name in TRANSCRIPTS]
    for sample, counts, own in zip(SAMPLES, VALUES, tpm, strict=True):
        write(tmp_path / sample / "quant.sf", salmon(counts, ids, tpm=own))
    given = write(tmp_path / "map.txt", MAPS[form]) if isinstance(MAPS[form], str) else MAPS[form]
    sums = np.add.reduceat(VALUES, [0, 2, 4], axis=1)
    adata = assert_read(tmp_path, sums, list("ABC"), tx2gene=given)
    expected = [[125, 300, 500], [150, 400, 500], [100, np.sqrt(300 * 400), 500]]
    np.testing.assert_allclose(adata.layers["effective_length"], expected)
    assert adata.uns["genecurve_counts"]
    assert adata.var.to_dict("list") == ({"gene_name": list("abc")} if form == "symbols" else {})


def test_a_map_that_does_not_fit(tmp_path):
    path = write(tmp_path / "quant.sf", salmon([10, 20, 30, 15, 25], TRANSCRIPTS))
    assert "4 transcripts with 90.0%" in notes(gc.read(path, tx2gene={"ENST0": "A"}))
    with pytest.raises(ValueError, match="none of the data's transcripts"):
        gc.read(path, tx2gene={"NM_1": "A"})
    with pytest.raises(ValueError, match="more than one gene for 'ENST0'"):
        gc.read(path, tx2gene=pd.DataFrame([["ENST0", "A"], ["ENST0", "B"]]))


@pytest.mark.parametrize(
    "name",
    [
        "star/{}/Aligned.sortedByCoord.out.bam",
        "star.{}.Aligned.sortedByCoord.out.bam",
        "/data/{}/mapped/final.bam",
        "{}/accepted_hits.bam",
        "rsem/{}.genes.results",
        "{}_quant",
        "GSM12_{}",
    ],
)
def test_samples_named_by_their_files(tmp_path, name):
    header = "\t".join(["gene", *map(name.format, SAMPLES)])
    assert_read(write(tmp_path / "counts.tsv", lines(IDS, *VALUES, header=header)))


def test_only_a_programs_own_fractions_are_called_counts(tmp_path):
    path = write(tmp_path / "counts.txt", featurecounts(VALUES[0] / 4))
    assert gc.read(path).uns["genecurve_counts"]
    write(path, featurecounts(VALUES[0] / VALUES[0].sum() * 1e6))
    assert "genecurve_counts" not in gc.read(path).uns


@pytest.mark.parametrize(
    "headings",
    [
        "chromosome_name,start_position,end_position,percentage_gene_gc_content",
        "Chromosome/scaffold name,Gene start (bp),Gene end (bp),Gene % GC content",
        "transcript_length,transcription_start_site,entrezgene_id,Gene.start..bp.",
    ],
)
def test_biomarts_numbers_are_not_samples(tmp_path, headings):
    header = ",".join(["ensembl_gene_id", headings, *SAMPLES])
    path = write(
        tmp_path / "a.csv", lines(IDS, *[LENGTHS] * 4, *VALUES, header=header, separator=",")
    )
    assert gc.read(path).obs_names.tolist() == SAMPLES
    assert_read(path)


def test_gct(tmp_path):
    old = lines(IDS, SYMBOLS, *VALUES, header="#1.2\n5\t3\nName\tDescription\ts1\ts2\ts10")
    assert assert_read(write(tmp_path / "a.gct.gz", old)).var["symbol"].tolist() == SYMBOLS
    header = "#1.3\n5\t3\t1\t2\nid\tscore\ts1\ts2\ts10\nage\tna\t61\t35\tna\nsex\tna\tf\tm\tf"
    new = lines(IDS, LENGTHS, *VALUES, header=header)
    adata = assert_read(write(tmp_path / "a.txt", new), obs=None)
    np.testing.assert_array_equal(adata.obs["age"], [61, 35, np.nan])
    assert adata.var["score"].tolist() == LENGTHS
    with pytest.raises(ValueError, match="4 genes, but line 2 states 5"):
        gc.read(write(tmp_path / "a.gct", new[: new.index(IDS[4])]))


@pytest.mark.parametrize("time_first", [True, False])
@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("year", [1871, 1872, 1873, 1874]),
        ("date", ["2021-01-30", "2021-01-31", "2021-02-01", "2021-02-05"]),
        ("Date", ["30/01/2021", "31/01/2021", "01/02/2021", "05/02/2021"]),
        ("time", ["0h", "0h", "30 min", "2h"]),
        ("timepoint", ["day 0", "day 0", "day 7", "day 7"]),
    ],
)
def test_a_series_keeps_its_times_as_written(tmp_path, name, times, time_first):
    table = pd.DataFrame({name: times, "flow": [1120, 1160, 963, 1210]})
    table.iloc[:, :: 1 if time_first else -1].to_csv(tmp_path / "a.csv", index=False)
    series = gc.read(tmp_path / "a.csv")
    assert series.to_df().to_dict("list") == {"flow": [1120, 1160, 963, 1210]}
    assert series.uns["genecurve_time"] == name
    assert series.obs[name].tolist() == times


@pytest.mark.parametrize(
    "text", [",a\n2021-01-31,1\n2021-02-01,5", "date,a\n20210131,1\n20210201,5"]
)
def test_dates_without_a_heading_or_marks(tmp_path, text):
    series = gc.read(write(tmp_path / "a.csv", text))
    assert series.obs[series.uns["genecurve_time"]].tolist() == ["2021-01-31", "2021-02-01"]


def test_a_date_beside_the_times_is_annotation(tmp_path):
    text = "date,hour,a\n2021-01-01,0,5\n2021-01-01,4,6\n2021-01-01,8,7\n"
    assert gc.read(write(tmp_path / "a.csv", text)).uns["genecurve_time"] == "hour"


def test_times_of_day_join_their_dates(tmp_path):
    text = "date,time,a\n2021-01-01,08:00,5\n2021-01-01,20:00,6\n2021-01-02,08:00,7\n"
    series = gc.read(write(tmp_path / "a.csv", text))
    assert series.obs[series.uns["genecurve_time"]].iloc[1] == "2021-01-01 20:00"


def test_a_failed_sample_is_named(tmp_path):
    write_samples(tmp_path, "{}/quant.sf", salmon)
    write(tmp_path / "s4/quant.sf", "")
    assert "s4" in notes(assert_read(tmp_path))


def test_a_folders_own_files_come_before_older_copies_below_it(tmp_path):
    for folder, factor in {tmp_path: 1, tmp_path / "old": 2}.items():
        write_samples(folder, "{}_gene_counts.txt", COUNTERS["{}.txt"], factor * VALUES)
    assert "folders below" in notes(assert_read(tmp_path))


def test_a_series_loses_its_total_but_not_a_missing_first_value(tmp_path):
    series = gc.read(write(tmp_path / "a.csv", "year,a\n1871,1\n1872,2\n1873,4\nTotal,7\n"))
    assert series.obs["year"].tolist() == [1871, 1872, 1873]
    with pytest.raises(ValueError, match="'about 1'"):
        gc.read(write(tmp_path / "a.csv", "year,a\n1871,about 1\n1872,2\n1873,4\n"))


def test_an_edited_quantifiers_file_is_not_two_samples(tmp_path):
    with pytest.raises(ValueError, match="one sample's file from a quantifier"):
        gc.read(write(tmp_path / "a.tsv", kallisto(VALUES[0]).upper()))


def test_samples_may_be_called_month_and_year(tmp_path):
    adata = gc.read(write(tmp_path / "a.csv", "gene,month,year\nx,1,2\ny,3,4\n"))
    assert adata.obs_names.tolist() == ["month", "year"]
