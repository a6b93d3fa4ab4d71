"""The ``markovx`` command: `main` lists the subcommands, and each has a module."""
