"""``python -m markovx`` is the ``markovx`` command."""

from markovx.cli.main import main

if __name__ == "__main__":
    main()
