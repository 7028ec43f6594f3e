"""The flags of `promptfoo eval`: each is passed on, is already how Hajer works, or is refused with the reason."""

import os
from collections.abc import Sequence

from hajer.errors import HajerError

_SWITCHES = {"--remote", "--safe-mode"}
_ONE_VALUE = {
    *("-a", "--assertions", "-t", "--tests", "-v", "--vars", "--model-outputs", "--prompt-prefix", "--prompt-suffix"),
    *("--var", "--tag", "-j", "--max-concurrency", "--repeat", "--delay", "--grader", "--description"),
    *("-n", "--filter-first-n", "--filter-pattern", "--filter-range", "--filter-prompts", "--filter-providers"),
    *("--filter-targets", "--filter-sample", "--filter-sample-seed", "--filter-metadata"),
    *("--filter-failing", "--filter-failing-only", "--filter-errors-only", "--env-file", "--env-path"),
}
_MANY_VALUES = {"-p", "--prompts", "-r", "--providers", "-o", "--output", "-x", "--extension"}
_ALREADY_SO = {"--no-table", "--no-share", "--no-write"}
_NO_DATABASE = "it needs an earlier eval's database, which Hajer does not keep; use --failed"
_NO_TABLE = "promptfoo's table cuts values short before they can be redacted; use `hajer show` or `hajer report`"
REFUSED = {
    "--resume": _NO_DATABASE,
    "--retry-errors": _NO_DATABASE,
    "--table": _NO_TABLE,
    "--table-cell-max-length": _NO_TABLE,
    "--share": "it would send unredacted results to promptfoo's vendor; use --upload or `hajer report`",
    "--suggest-prompts": "it asks questions in the middle of a run; add the prompts to the suite",
}
_COUNTS = {"-j", "--max-concurrency", "--repeat", "-n", "--filter-first-n", "--filter-sample"}
_FROM_RESULTS = {"--filter-failing", "--filter-failing-only", "--filter-errors-only"}
_PATHS = {"-t", "--tests", "-p", "--prompts", "--env-file", "--env-path", *_FROM_RESULTS}
_OUTPUT_ENDINGS = (".csv", ".html", ".json", ".jsonl", ".txt", ".xml", ".yaml", ".yml")
# With one of these, the engine needs no config file.
STANDALONE = {"-a", "--assertions", "-p", "--prompts"}
# With one of these, a run of a declared suite is not that suite.
REPLACE_TESTS = {"-t", "--tests", "-v", "--vars", "-p", "--prompts"}
KNOWN = _SWITCHES | _ONE_VALUE | _MANY_VALUES | _ALREADY_SO | REFUSED.keys()


def split_arguments(arguments: Sequence[str], own_with_value: set[str]) -> tuple[list[str], list[str]]:
    """Hajer's own arguments and the engine's. `-c a b`, which promptfoo allows, becomes `-c a -c b`."""
    own: list[str] = []
    engine: list[str] = []
    rest = list(arguments)
    while rest:
        argument = rest.pop(0)
        flag, values = _with_attached_value(argument)
        if flag in REFUSED:
            raise HajerError(f"{flag} is not supported: {REFUSED[flag]}")
        if flag in _ONE_VALUE | _MANY_VALUES | own_with_value and not values and rest:
            values.append(rest.pop(0))
        while flag in _MANY_VALUES | {"-c", "--config"} and rest and not rest[0].startswith("-"):
            values.append(rest.pop(0))
        if flag in _ONE_VALUE | _MANY_VALUES:
            _check(flag, values)
            engine += [flag, *(_anchored(flag, value) for value in values)]
        elif flag in _SWITCHES:
            engine.append(argument)
        elif flag in own_with_value and values:
            own += [part for value in values for part in (flag, value)]
        elif flag not in _ALREADY_SO:
            own.append(argument)
    return own, engine


def _with_attached_value(argument: str) -> tuple[str, list[str]]:
    if argument.startswith("--"):
        flag, equals, value = argument.partition("=")
        return flag, [value] if equals else []
    return (argument[:2], [argument[2:]]) if argument.startswith("-") and len(argument) > 2 else (argument, [])


def _anchored(flag: str, value: str) -> str:
    """A path means what it meant where it was typed, although the engine may run in the project's folder."""
    is_path = (flag in ("-o", "--output") and "://" not in value) or (flag in _PATHS and os.path.isfile(value))
    return os.path.abspath(value) if is_path else value


def _check(flag: str, values: list[str]) -> None:
    if not values:
        raise HajerError(f"{flag} needs a value; see `hajer eval --engine-help`")
    if flag in _COUNTS and not (values[0].isdecimal() and values[0].strip("0")):
        raise HajerError(f"{flag} must be a positive integer, not {values[0]!r}")
    if flag in _FROM_RESULTS and not os.path.isfile(values[0]):
        raise HajerError(f"{flag} needs a results file written with -o. For an eval id, {_NO_DATABASE}")
    if flag == "--delay" and not values[0].isdecimal():
        raise HajerError(f"--delay must be a whole number of milliseconds, not {values[0]!r}")
    if flag in ("--var", "--tag", "--filter-metadata") and "=" not in values[0][1:]:
        raise HajerError(f"{flag} must be written key=value")
    if flag in ("--env-file", "--env-path") and not all(os.path.exists(each.strip()) for each in values[0].split(",")):
        raise HajerError(f"{flag} {values[0]}: no such file")
    if flag in ("-o", "--output") and not all(
        "://" in each or each.lower().endswith(_OUTPUT_ENDINGS) for each in values
    ):
        raise HajerError(f"each file of {flag} must end in one of {', '.join(_OUTPUT_ENDINGS)}")
