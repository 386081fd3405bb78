"""Layout and the output formats."""
