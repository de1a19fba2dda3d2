"""The flags that commands share, and their parsing. docs/reference/cli.md gives the conventions."""
