"""A condition in CEL, and the values that it reads."""

import functools
import re
from typing import Any

from hajer.errors import HajerError

Path = tuple[str, ...]
MISSING = type("Missing", (), {"__repr__": lambda _: "missing"})()

_STRING = re.compile(r"""[rR]?(\"\"\"|'''|"|')(?:\\.|.)*?\1|//[^\n]*""", re.DOTALL)
_PATH = r"(?:args|result|failed|prior)\b(?:\.[A-Za-z_]\w*\b(?!\s*\())*"
_READS = re.compile(rf"(?<![\w.]){_PATH}")
_EQUALITY = re.compile(rf"\s*({_PATH})\s*==\s*({_PATH})\s*")
_BRACKETS = re.compile(r"[(\[{][^()\[\]{}]*[)\]}]")
_PRIOR_KEYS = ((), ("args",), ("result",), ("failed",))
# What stands for an object, or for a value that was hidden or redacted.
_HIDDEN = re.compile(r"^<(?:[A-Za-z_]\w*|too large)>$|[\[<]redacted", re.IGNORECASE)


class UndecidedError(Exception):
    """The condition is neither true nor false of these values."""


class Condition:
    """Raises HajerError for a source that is no condition."""

    def __init__(self, source: str, *, has_prior: bool) -> None:
        self.source = source
        try:
            self._expression = _environment(has_prior).compile(source)
        except RuntimeError as error:
            cause = re.sub(r"^.*?<input>:\d+:\d+: | \(in container ''\)", "", str(error).splitlines()[0])
            raise HajerError(f"is not valid CEL over args, result, failed{' and prior' * has_prior}: {cause}") from None
        if self._expression.return_type().name() not in ("BOOL", "DYN"):
            raise HajerError("must be true or false; compare the value with something")
        code = _STRING.sub('""', source)
        paths = {tuple(found.split(".")) for found in _READS.findall(code)}
        if odd := next((path for path in paths if path[0] == "prior" and path[1:2] not in _PRIOR_KEYS), None):
            raise HajerError(f"reads {'.'.join(odd)}; prior has args, result and failed")
        # A whole value includes its parts.
        paths = {path for path in paths if not any(path[:end] in paths for end in range(1, len(path)))}
        self.own_paths = sorted(path for path in paths if path[0] != "prior")
        self.prior_paths = sorted(path[1:] for path in paths if path[0] == "prior")
        self.equalities = _equalities(code)

    def holds(self, own: tuple[Any, ...], prior: tuple[Any, ...] = ()) -> bool:
        """Each tuple has the values at those paths. Raises UndecidedError."""
        data: dict[str, Any] = {}
        for path, value in self._read(own, prior):
            if _is_hidden(value):
                raise UndecidedError(f"{'.'.join(path)} is hidden, was not recorded, or is no plain value")
            _put(data, path, value)
        try:
            answer = self._expression.eval(data=data).value()
        except RuntimeError:
            raise UndecidedError("a value is not valid text") from None
        if type(answer) is bool:
            return answer
        if missing := [".".join(path) for path, value in self._read(own, prior) if value is MISSING]:
            raise UndecidedError(f"{missing[0]} is missing; correct the key, or guard it with has()")
        types = re.search(r"No matching overloads found : (.*)", answer) if isinstance(answer, str) else None
        raise UndecidedError(f"the types do not fit: {types[1]}" if types else "it gives neither true nor false")

    def values(self, own: tuple[Any, ...], prior: tuple[Any, ...] = ()) -> dict[str, Any]:
        return {".".join(path): value for path, value in self._read(own, prior) if value is not MISSING}

    def _read(self, own: tuple[Any, ...], prior: tuple[Any, ...]) -> list[tuple[Path, Any]]:
        priors = [(("prior", *path), value) for path, value in zip(self.prior_paths, prior, strict=False)]
        return [*zip(self.own_paths, own, strict=True), *priors]


@functools.cache
def condition(source: str, *, has_prior: bool = False) -> Condition:
    return Condition(source, has_prior=has_prior)


def values_at(facts: dict[str, Any], paths: list[Path]) -> tuple[Any, ...]:
    return tuple([_at(facts, path) for path in paths])


def _at(value: Any, path: Path) -> Any:
    """Inside what is hidden, or was not recorded, everything is hidden."""
    for key in path:
        if type(value) is not dict:
            return value if type(value) is str and _is_hidden(value) else MISSING
        value = value.get(key, MISSING)
    return value


def _put(data: dict[str, Any], path: Path, value: Any) -> None:
    for key in path[:-1]:
        data = data.setdefault(key, {})
    if value is not MISSING:
        data[path[-1]] = value


def _is_hidden(value: Any) -> bool:
    if type(value) is str:
        return _HIDDEN.search(value) is not None
    if type(value) is dict:
        return any(map(_is_hidden, value.values()))
    return type(value) is list and any(map(_is_hidden, value))


def is_plain(value: Any) -> bool:
    """Whether Python can tell which values CEL might find equal to it."""
    return value is None or (type(value) in (str, int, float, bool) and not _is_hidden(value))


def _equalities(code: str) -> list[tuple[Path, Path]]:
    """Pairs of a path in the call and one in `prior` that must be equal for the whole to be true."""
    while (flatter := _BRACKETS.sub("#", code)) != code:
        code = flatter
    if "||" in code or "?" in code:
        return []
    pairs = []
    for match in filter(None, map(_EQUALITY.fullmatch, code.split("&&"))):
        own, prior = sorted((tuple(side.split(".")) for side in match.groups()), key=lambda path: path[0] == "prior")
        if own[0] != "prior" and prior[0] == "prior":
            pairs.append((own, prior[1:]))
    return pairs


@functools.cache
def _environment(has_prior: bool) -> Any:
    try:
        from cel_expr_python import cel
    except ImportError:
        raise HajerError("needs cel-expr-python; install Hajer with its `evals` or `server` extra") from None
    names = ("args", "result", *(["prior"] if has_prior else []))
    return cel.NewEnv(variables=dict.fromkeys(names, cel.Type.DYN) | {"failed": cel.Type.BOOL})
