"""What builds the manual: its generated pages, and the hook of its site."""
