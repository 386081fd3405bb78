"""One opened project: its settings, its backends, and what is cached about it."""
