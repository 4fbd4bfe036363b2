"""``python -m seedwise`` is the ``seedwise`` command."""

from seedwise.cli import main

if __name__ == "__main__":
    main()
