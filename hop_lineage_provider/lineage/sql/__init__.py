"""What a SQL query reads, column by column."""
