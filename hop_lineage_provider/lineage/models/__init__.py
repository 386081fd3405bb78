"""The rules that give a model's tables their columns and sources."""
