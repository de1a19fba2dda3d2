"""What a run leaves behind: rows, the record beside them, summaries and figures."""
