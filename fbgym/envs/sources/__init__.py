"""The sources of rounds: simulators, tables of interactions and replayed logs."""
