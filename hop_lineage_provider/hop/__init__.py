"""Hop's files as typed, frozen objects: project, variables, metadata, catalog, models and views."""
