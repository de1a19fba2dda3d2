"""One self-contained page about saved runs. docs/reference/report.md describes it."""
