"""Lineage to OpenLineage events, and events back to lineage."""
