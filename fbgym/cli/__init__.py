"""The `fbgym` command: arguments in, one call, output out."""
