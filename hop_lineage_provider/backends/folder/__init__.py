"""A folder of event files."""
