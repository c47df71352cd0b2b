"""`python -m edgeasc`."""

from edgeasc.cli.main import main

if __name__ == "__main__":
    main()
