"""The `streamrnn` command."""
