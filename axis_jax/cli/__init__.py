"""The `axis` command: flags in, one call down, output out."""
