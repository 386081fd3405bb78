"""What changed between two lineages."""
