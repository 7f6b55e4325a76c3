"""The `robust-templates` command."""
