"""Writes and reads what the page needs when it has no project."""
