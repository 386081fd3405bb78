"""Apache Atlas. It takes no events, so tables and jobs are written as entities of two types of our own."""
