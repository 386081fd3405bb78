"""A Hop project: its folders, variables, metadata and catalog."""
