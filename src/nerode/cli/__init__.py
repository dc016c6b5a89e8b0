"""The `nerode` command."""
