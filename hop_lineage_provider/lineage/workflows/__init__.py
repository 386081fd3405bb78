"""What the actions of workflows run, read and write."""
