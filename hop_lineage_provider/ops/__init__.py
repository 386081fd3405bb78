"""The OPS tables, load times and the slow rule."""
