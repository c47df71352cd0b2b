"""The root exception."""


class EdgeascError(Exception):
    """A problem that the user can mend. Its message names the cause and the remedy."""
