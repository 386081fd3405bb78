"""The hop-lineage command."""
