"""Pipeline and workflow files."""
