"""Expected failures. Each message names the cause and the fix, and is printed without a traceback."""


class HajerError(Exception):
    """Bad usage, settings, manifest or input file."""

    exit_code = 2


class NoNodeError(HajerError):
    exit_code = 3


class InstallError(HajerError):
    exit_code = 4


class NoResultsError(HajerError):
    exit_code = 5
