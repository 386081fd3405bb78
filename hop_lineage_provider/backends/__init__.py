"""Deliver events, fetch lineage, test a connection: one module per service."""
