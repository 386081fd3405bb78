"""Data Hopper EDW's model files."""
