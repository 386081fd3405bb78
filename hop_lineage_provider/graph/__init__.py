"""Questions about lineage: seed, walk, filter, column paths, impact and drift."""
