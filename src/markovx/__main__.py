"""``python -m markovx`` is the ``markovx`` command."""

from markovx.cli.process import main

if __name__ == "__main__":
    main()
