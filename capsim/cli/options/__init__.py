"""The flags that commands share, and their parsing. docs/cli.md gives the conventions."""
