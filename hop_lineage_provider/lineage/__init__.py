"""Models to tables, columns and where each comes from."""
