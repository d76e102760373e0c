"""Indexing on a dask.distributed cluster. `pool` runs on the machine that has the index, and `site` on the others."""
