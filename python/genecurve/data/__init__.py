"""Files, AnnData, offsets and blocks of genes."""
