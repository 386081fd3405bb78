"""What was found in a project, where it came from, and what is wrong with it."""
