"""The `partwise` command."""
