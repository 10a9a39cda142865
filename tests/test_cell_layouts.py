"""Single-cell pipelines' output, as it lies on disk."""

import subprocess
import sys

import genecurve as gc
import h5py
import numpy as np
import pandas as pd
import pytest
from layouts import CELLS, IDS, SYMBOLS, VALUES, dense, lines, market, notes, tenx, tenx_h5, write

OTHER_CELLS = [cell.replace("AAACC", "TTTGG") for cell in CELLS]


def assert_read(path, values=VALUES, genes=SYMBOLS, cells=CELLS, **options):
    adata = gc.read(path, **options)
    np.testing.assert_array_equal(dense(adata.X), values)
    assert adata.var_names.tolist() == genes
    assert adata.obs_names.tolist() == cells
    return adata


# The matrix that is meant, and then others that hold other values.
RUNS = [
    "run/outs/filtered_feature_bc_matrix run/outs/raw_feature_bc_matrix",
    "outs/filtered_gene_bc_matrices/mm10 outs/raw_gene_bc_matrices/mm10",
    "filtered_feature_bc_matrix.h5 raw_feature_bc_matrix raw_feature_bc_matrix.h5",
    "filtered_feature_bc_matrix raw_feature_bc_matrix.h5 raw_probe_bc_matrix.h5",
    "outs/filtered_gene_bc_matrices_h5.h5 outs/raw_gene_bc_matrices/mm10",
    "outs/raw_feature_bc_matrix SC_RNA_COUNTER_CS/fork0/filtered_feature_bc_matrix",
    "outs/per_sample_outs/a/count/sample_filtered_feature_bc_matrix "
    "outs/per_sample_outs/a/count/sample_raw_feature_bc_matrix "
    "outs/multi/count/raw_feature_bc_matrix",
    "binned_outputs/square_008um/filtered_feature_bc_matrix.h5 "
    "binned_outputs/square_002um/filtered_feature_bc_matrix.h5",
    "s1_Solo.out/Gene/filtered s1_Solo.out/Gene/raw s1_Solo.out/GeneFull/filtered "
    "s1_Solo.out/SJ/raw",
    "GeneFull/filtered GeneFull/raw GeneFull_Ex50pAS/filtered Velocyto/filtered",
    "filtered raw",
    "raw_feature_bc_matrix __MACOSX/filtered_feature_bc_matrix",
    ". older",
]


@pytest.mark.parametrize("run", RUNS)
def test_a_whole_run_gives_its_filtered_genes(tmp_path, run):
    for factor, name in enumerate(run.split(), 1):
        (tenx_h5 if name.endswith(".h5") else tenx)(tmp_path / name, factor * VALUES)
    write(tmp_path / "._matrix.mtx.gz", "junk")
    assert assert_read(tmp_path).var["gene_id"].tolist() == IDS


def test_the_choice_is_noted_and_a_broken_matrix_does_not_give_way(tmp_path):
    tenx(tmp_path / "raw_feature_bc_matrix", 2 * VALUES)
    tenx_h5(tmp_path / "filtered_feature_bc_matrix.h5")
    assert "name it: 'raw_feature_bc_matrix/matrix.mtx.gz'" in notes(gc.read(tmp_path))
    write(tmp_path / "filtered_feature_bc_matrix.h5", "cut short")
    with pytest.raises(ValueError, match="10x file"):
        gc.read(tmp_path)


def test_two_genomes_must_be_chosen_between(tmp_path):
    for genome in ("hg19", "mm10"):
        tenx(tmp_path / "filtered_gene_bc_matrices" / genome)
    with pytest.raises(ValueError, match="several matrices.*hg19.*mm10"):
        gc.read(tmp_path)
    tenx_h5(tmp_path / "both.h5", genomes=("hg19", "mm10"))
    with pytest.raises(ValueError, match="both.h5#hg19"):
        gc.read(tmp_path / "both.h5")
    assert_read(tmp_path / "both.h5#mm10")


def test_samples_of_a_multi_run_are_joined(tmp_path):
    own = "outs/per_sample_outs/{}/count/sample_filtered_feature_bc_matrix"
    tenx(tmp_path / own.format("a"))
    tenx(tmp_path / own.format("b"), 2 * VALUES, OTHER_CELLS)
    tenx(tmp_path / "outs/multi/count/raw_feature_bc_matrix")
    adata = assert_read(tmp_path, np.r_[VALUES, 2 * VALUES], cells=CELLS + OTHER_CELLS)
    assert adata.obs["sample"].tolist() == list("aaabbb")


def test_geo_samples_are_joined_and_take_their_rows_of_obs(tmp_path):
    for factor, name in enumerate(["GSM1_wt", "GSM2_wt_2", "GSM3_ko"], 1):
        tenx(tmp_path, factor * VALUES, name=name + "_{}.gz")
    obs = pd.DataFrame({"hour": [8, 0]}, ["GSM3", "GSM1"])
    cells = [f"{name}_{cell}" for name in ("GSM1_wt", "GSM3_ko") for cell in CELLS]
    adata = assert_read(tmp_path, np.r_[VALUES, 3 * VALUES], cells=cells, obs=obs, subset=True)
    assert adata.obs["hour"].tolist() == [0, 0, 0, 8, 8, 8]
    with pytest.raises(ValueError, match="no row for 1.*GSM2_wt_2"):
        gc.read(tmp_path, obs)
    assert gc.read(tmp_path / "GSM[12]*").n_obs == 6


@pytest.mark.parametrize(
    ("ids", "message"), [(IDS, "the same cells"), (IDS[::-1], "different genes")]
)
def test_matrices_that_are_not_samples_are_not_joined(tmp_path, ids, message):
    tenx(tmp_path / "measured")
    tenx(tmp_path / "corrected", ids=ids)
    with pytest.raises(ValueError, match=f"several matrices.*{message}"):
        gc.read(tmp_path)


def test_normalised_values_do_not_displace_raw_counts(tmp_path):
    tenx(tmp_path, name="{}")
    (tmp_path / "matrix.mtx").rename(tmp_path / "raw_counts.mtx")
    write(tmp_path / "normalised.mtx", market(VALUES.T / 7))
    with pytest.raises(ValueError, match="several matrices"):
        gc.read(tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        "GSE1_count_matrix.mtx.gz GSE1_features.tsv.gz GSE1_barcodes.tsv.gz",
        "GSM1_matrix_wt.mtx.gz GSM1_genes_wt.tsv.gz GSM1_barcodes_wt.tsv.gz",
        "GSM1_T_cells.matrix.mtx GSE9_features.tsv GSM1_T_cells.barcodes.tsv",
        "s1matrix.mtx s1genes.txt s1cells.txt",
        "counts.mtx gene_names.txt cell_ids.txt",
        "X.mtx var.csv obs.csv",
        "sparse.mtx rownames.txt colnames.txt",
    ],
)
def test_lists_are_found_under_other_names(tmp_path, names):
    tenx(tmp_path, 2 * VALUES, OTHER_CELLS, name="GSM0_{}")
    matrix, genes, cells = (tmp_path / name for name in names.split())
    write(genes, lines(SYMBOLS))
    write(cells, lines(CELLS))
    assert_read(write(matrix, market(VALUES.T)))


def test_a_matrix_does_not_borrow_the_barcodes_of_another(tmp_path):
    for name in ("GSM1_{}", "GSM2_{}"):
        tenx(tmp_path, name=name)
    (tmp_path / "GSM2_barcodes.tsv").unlink()
    with pytest.raises(ValueError, match="no barcodes.tsv"):
        gc.read(tmp_path)


def quoted(items):
    return [f'"{item}"' for item in items]


WRITERS = {
    "pandas table": lambda ids: pd.DataFrame({"ok": True, "mean": 0.5}, ids).to_csv(),
    "pandas index": lambda ids: pd.DataFrame(index=ids).to_csv(),
    "pandas series": lambda ids: pd.Series(ids).to_csv(),
    "pandas bare series": lambda ids: pd.Series(ids).to_csv(index=False),
    "pandas without header": lambda ids: pd.Series(ids).to_csv(header=False, sep="\t"),
    "pandas named index": lambda ids: pd.DataFrame({"label": ids, "n": 3}).to_csv(index=False),
    "ids last": lambda ids: pd.DataFrame({"n": 3, "label": ids}).to_csv(index=False),
    "numbers beside ids": lambda ids: lines(ids, np.arange(len(ids)) * 2.5),
    "a type beside ids": lambda ids: lines(ids, ["Gene Expression"] * len(ids)),
    "write.csv": lambda ids: lines(
        quoted(range(1, len(ids) + 1)), quoted(ids), header='"","x"', separator=","
    ),
    "write.table": lambda ids: lines(
        quoted(range(1, len(ids) + 1)), quoted(ids), header='"x"', separator=" "
    ),
    "write.table without row names": lambda ids: lines(quoted(ids), header='"x"'),
    "short header": lambda ids: lines(ids, [7] * len(ids), header="nCount"),
}


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("writer", WRITERS)
def test_lists_as_pandas_and_r_write_them(tmp_path, writer, transposed):
    write(tmp_path / "matrix.mtx", market(VALUES.T if transposed else VALUES))
    write(tmp_path / "genes.txt", WRITERS[writer](SYMBOLS))
    write(tmp_path / "cells.txt", WRITERS[writer](CELLS))
    assert_read(tmp_path)


@pytest.mark.parametrize("header", ["V1\tV2", "0\t1", "ensg\tsymbol", "gene_id\tgene_name"])
def test_symbols_are_found_below_any_header(tmp_path, header):
    tenx(tmp_path)
    write(tmp_path / "features.tsv.gz", lines(IDS, SYMBOLS, header=header))
    assert assert_read(tmp_path).var["gene_id"].tolist() == IDS


def test_a_list_with_one_gene_too_many_is_not_shifted(tmp_path):
    tenx(tmp_path)
    write(tmp_path / "features.tsv.gz", lines(["Xist", *SYMBOLS]))
    with pytest.raises(ValueError, match="name 6 genes"):
        gc.read(tmp_path)


def test_a_square_matrix_follows_its_program_or_asks(tmp_path):
    square = VALUES[:, :3]
    write(tmp_path / "matrix.mtx", market(square))
    write(tmp_path / "genes.csv", lines(SYMBOLS[:3]))
    cells = write(tmp_path / "cells.csv", lines(CELLS))
    with pytest.raises(ValueError, match="square.*genes_in="):
        gc.read(tmp_path)
    assert_read(tmp_path, square, SYMBOLS[:3], genes_in="columns")
    cells.rename(tmp_path / "barcodes.tsv")
    assert "square" in notes(assert_read(tmp_path, square.T, SYMBOLS[:3]))
    (tmp_path / "matrix.mtx").rename(tmp_path / "cells_x_genes.mtx")
    assert_read(tmp_path, square, SYMBOLS[:3])


@pytest.mark.parametrize(
    ("old", "new", "value"),
    [
        (" 400", " 1e+05", 1e5),
        (" 400", " 2.5", 2.5),
        (" 400", " 5000000000", 5e9),
        ("5 3 400", "5e+00 3e+00 4e+02", 400),
        ("integer", "float", 400),
        ("%%MatrixMarket matrix", "%MatrixMarket Matrix", 400),
        ("%%MatrixMarket matrix coordinate integer general\n", "", 400),
        ("\n", "\r\n", 400),
    ],
)
def test_values_are_read_whatever_the_banner_says(tmp_path, old, new, value):
    tenx(tmp_path)
    write(tmp_path / "matrix.mtx.gz", market(VALUES.T).replace(old, new).strip())
    assert_read(tmp_path, np.where(VALUES == 400, value, VALUES))


def test_a_broken_matrix_is_an_error_and_never_an_abort(tmp_path):
    damage = [("general", "odd"), (" 400", " 4,5"), (" 10\n", " 10 2 3\n"), ("5 3 400", "9 3 400")]
    for i, (old, new) in enumerate(damage):
        tenx(tmp_path / str(i), name="{}")
        write(tmp_path / str(i) / "matrix.mtx", market(VALUES.T).replace(old, new))
    program = (
        "import genecurve as gc\nfor i in '0123':\n"
        " try: gc.read(i)\n except ValueError as error: print(error)"
    )
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0
    expected = ["'odd'", "'4,5' is not a number", "5 numbers", "out of bounds"]
    for message, words in zip(run.stdout.decode().splitlines(), expected, strict=True):
        assert words in message


@pytest.mark.parametrize("suffixes", [[""], ["", "-U", "-A"]])
def test_alevin_fry_in_usa_mode(tmp_path, suffixes):
    folder = tmp_path / "af_quant/alevin"
    write(folder / "quants_mat.mtx", market(np.c_[VALUES / 2, VALUES, 2 * VALUES], "real"))
    write(folder / "quants_mat_cols.txt", lines([i + end for end in suffixes for i in IDS]))
    write(folder / "quants_mat_rows.txt", lines(CELLS))
    write(folder.parent / "gene_id_to_name.tsv", lines(IDS[::-1], SYMBOLS[::-1]))
    adata = assert_read(tmp_path, 3.5 * VALUES, IDS)
    np.testing.assert_array_equal(dense(adata.layers["unspliced"]), VALUES)
    assert adata.uns["genecurve_counts"]
    assert adata.var["gene_name"].tolist() == SYMBOLS


def test_kb(tmp_path):
    for folder, factor in {"counts_filtered": 1, "counts_unfiltered": 9}.items():
        stem = f"{folder}/cells_x_genes"
        for name, ids in {"genes": IDS, "genes.names": SYMBOLS, "barcodes": CELLS}.items():
            write(tmp_path / f"{stem}.{name}.txt", lines(ids))
        for name in ("mature", "nascent", "ambiguous", "cell"):
            write(tmp_path / f"{stem}.{name}.mtx", market(factor * VALUES))
    adata = assert_read(tmp_path, 3 * VALUES, IDS)
    assert adata.var["gene_name"].tolist() == SYMBOLS
    assert set(adata.layers) - {None} == {"mature", "nascent", "ambiguous"}
    write(tmp_path / "counts_filtered/cells_x_genes.total.mtx", market(4 * VALUES))
    assert_read(tmp_path, 4 * VALUES, IDS)


def test_starsolo_multimappers_are_read_only_by_name(tmp_path):
    tenx(tmp_path, name="{}")
    shared = write(tmp_path / "UniqueAndMult-EM.mtx", market(VALUES.T * 1.5, "real"))
    assert_read(tmp_path)
    assert assert_read(shared, 1.5 * VALUES).uns["genecurve_counts"]


def test_parse(tmp_path):
    cells, symbols = ["01_01_05", "01_02_77", "02_01_05"], [*SYMBOLS[:4], ""]
    names = ["all-sample/DGE_filtered", "all-sample/DGE_unfiltered", "wt/DGE_filtered"]
    for factor, name in enumerate(names, 1):
        write(tmp_path / name / "count_matrix.mtx", market(factor * VALUES))
        genes = pd.DataFrame({"gene_id": IDS, "gene_name": symbols, "genome": "mm10"})
        genes.to_csv(tmp_path / name / "all_genes.csv", index=False)
        about = pd.DataFrame({"bc_wells": cells, "sample": ["wt", "wt", "ko"], "tscp_count": 9})
        about.to_csv(tmp_path / name / "cell_metadata.csv", index=False)
    adata = assert_read(tmp_path, genes=[*SYMBOLS[:4], IDS[4]], cells=cells)
    assert adata.obs.to_dict("list") == {"sample": ["wt", "wt", "ko"], "tscp_count": [9] * 3}
    assert adata.var["gene_id"].tolist() == IDS


@pytest.mark.parametrize("name", ["tissue_positions.csv", "tissue_positions_list.csv"])
def test_visium_spots_keep_their_places(tmp_path, name):
    tenx_h5(tmp_path / "outs/filtered_feature_bc_matrix.h5")
    header = None if "list" in name else "barcode,in_tissue,array_row,array_col,y,x"
    columns = [1] * 3, [2, 1, 0], [5] * 3, [30, 20, 10], [300, 200, 100]
    write(
        tmp_path / "outs/spatial" / name, lines(CELLS[::-1], *columns, header=header, separator=",")
    )
    obs = pd.DataFrame({"layer": ["a", "b"]}, CELLS[1:])
    adata = assert_read(tmp_path, VALUES[1:], cells=CELLS[1:], obs=obs, subset=True)
    assert adata.obsm["spatial"].tolist() == [[200, 20], [300, 30]]
    assert adata.obs["array_row"].tolist() == [1, 2]


def test_loom(tmp_path, monkeypatch):
    monkeypatch.setattr("genecurve.data.read.loom.ENTRIES_PER_READ", 4)
    with h5py.File(tmp_path / "cells.loom", "w") as file:
        file.create_dataset("matrix", data=VALUES.T.astype("f4"), chunks=(2, 2))
        file["layers/spliced"] = 2 * VALUES.T.astype("u2")
        file["row_attrs/Gene"], file["row_attrs/Accession"] = SYMBOLS, np.array(IDS, "S")
        file["col_attrs/CellID"] = [f"run:{cell[:-2]}x" for cell in CELLS]
        file["col_attrs/kind"] = np.array(["&#946;", "a", "a"], "S")
        file["col_attrs/umap"] = np.arange(6.0).reshape(3, 2)
    obs = pd.DataFrame({"hour": [1, 2]}, CELLS[:2])
    adata = assert_read(tmp_path, VALUES[:2], cells=CELLS[:2], obs=obs, subset=True)
    np.testing.assert_array_equal(dense(adata.layers["spliced"]), 2 * VALUES[:2])
    assert adata.obs["kind"].tolist() == ["\N{GREEK SMALL LETTER BETA}", "a"]
    assert adata.obsm["umap"].shape == (2, 2)
    assert adata.var["Accession"].tolist() == IDS


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("a.loom", "a.loom", "loom file"),
        ("GSE1_RAW.tar.gz", "GSE1_RAW.tar.gz", "Unpack"),
        ("table.csv", "", "name it: 'table.csv'"),
        ("table.csv", "*.sf", "no file"),
    ],
)
def test_what_cannot_be_read_names_the_way_out(tmp_path, name, given, message):
    write(tmp_path / name, "gene,a,b\nx,1,2\n")
    with pytest.raises(ValueError, match=message):
        gc.read(tmp_path / given)
