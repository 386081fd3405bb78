"""Column lineage of hand-written pipelines."""
