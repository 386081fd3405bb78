"""The words that every package shares: job, dataset, column, view, warning and error."""
