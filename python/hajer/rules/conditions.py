"""A condition in CEL, and the values that it reads."""

import functools
import json
import re
from typing import Any, NamedTuple

from hajer.errors import HajerError

Path = tuple[str, ...]
MISSING = type("Missing", (), {"__repr__": lambda _: "missing"})()

_STRING = re.compile(r"""[rR]?(\"\"\"|'''|"|')(?:\\.|.)*?\1|//[^\n]*""", re.DOTALL)
_PATH = r"(?:args|result|failed|prior)\b(?:\.[A-Za-z_]\w*\b(?!\s*\())*"
_READS = re.compile(rf"(?<![\w.]){_PATH}")
_EQUALITY = re.compile(rf"\s*({_PATH})\s*==\s*({_PATH})\s*")
_BRACKETS = re.compile(r"[(\[{][^()\[\]{}]*[)\]}]")
_PRIOR_KEYS = ((), ("args",), ("result",), ("failed",))
_SCALAR = re.compile(r"(?<![\w.])(?:true|false|(?:0|[1-9]\d*)(?:\.\d+)?)(?![\w.])")
_SCALARS = (int, float, bool)
_CONVERSION = re.compile(r"\b(?:string|int|double|bool|type)\(")
_ERROR = re.compile(r"[A-Z_]+: ")
# What stands for an object or for a value that was hidden or redacted, and the NUL at which CEL would stop reading.
_HIDDEN = re.compile(r"^<(?:[A-Za-z_]\w*|too large)>$|[\[<]redacted|\0", re.IGNORECASE)
_WHY_HIDDEN = (
    "is hidden, clipped or no plain value; use plain values that are not redacted, and in a service set"
    " HAJER_CAPTURE_CONTENT=1"
)


class UndecidedError(Exception):
    """The condition is neither true nor false of these values."""


class Condition:
    """Raises HajerError for a source that is no condition."""

    def __init__(self, source: str, *, has_prior: bool) -> None:
        self._expression = _compile(source, has_prior)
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
        texts = {found[0][1:-1] for found in _STRING.finditer(source)}
        # With a conversion in it, its author has thought of the types.
        self._literals = (
            None if _CONVERSION.search(code) else (texts, set(map(_text_of, map(json.loads, _SCALAR.findall(code)))))
        )

    def holds(self, own: tuple[Any, ...], prior: tuple[Any, ...] = ()) -> bool:
        """Each tuple has the values at those paths. Raises UndecidedError."""
        read = self._read(own, prior)
        for path, value in read:
            if _is_hidden(value):
                raise UndecidedError(f"{'.'.join(path)} {_WHY_HIDDEN}")
        self._refuse_near_misses(read)
        try:
            answer = self._expression.eval(data=_nested(read)).value()
        except RuntimeError:
            raise UndecidedError("a value is not valid text") from None
        if type(answer) is bool:
            return answer
        if missing := [".".join(path) for path, value in read if value is MISSING or type(value) is _Short]:
            raise UndecidedError(f"{missing[0]} is missing; correct the key, or guard it with has()")
        # CEL's message may quote a value.
        cause = (
            re.sub(r"^[A-Z_]+: |(?<!in map : )[\"'].*", "", answer)
            if isinstance(answer, str) and _ERROR.match(answer)
            else None
        )
        raise UndecidedError(f"CEL says: {cause}" if cause else "it gives neither true nor false")

    def values(self, own: tuple[Any, ...], prior: tuple[Any, ...] = ()) -> dict[str, Any]:
        return _nested(self._read(own, prior))

    def _refuse_near_misses(self, read: list[tuple[Path, Any]]) -> None:
        """To CEL, 5 and "5" are simply unequal. A model may send either, and a result's text may be read as either."""
        if self._literals is None:
            return
        texts, others = self._literals
        for path, value in read:
            if type(value) is str:
                is_near = value in others or any(
                    type(other) in _SCALARS and _text_of(other) == value for _, other in read
                )
            else:
                is_near = type(value) in _SCALARS and _text_of(value) in texts
            if is_near:
                raise UndecidedError(f"{'.'.join(path)} differs from another value only in type; use string() or int()")

    def _read(self, own: tuple[Any, ...], prior: tuple[Any, ...]) -> list[tuple[Path, Any]]:
        priors = [(("prior", *path), value) for path, value in zip(self.prior_paths, prior, strict=False)]
        return [*zip(self.own_paths, own, strict=True), *priors]


@functools.cache
def condition(source: str, *, has_prior: bool = False) -> Condition:
    return Condition(source, has_prior=has_prior)


def values_at(facts: dict[str, Any], paths: list[Path]) -> tuple[Any, ...]:
    return tuple([_at(facts, path) for path in paths])


class _Short(NamedTuple):
    """A path that ends early, after so many keys too few, at a value that is missing or has no keys."""

    by: int
    value: Any


def _at(value: Any, path: Path) -> Any:
    for depth, key in enumerate(path):
        if type(value) is not dict:
            return _Short(len(path) - depth, value)
        value = value.get(key, MISSING)
    return value


def _nested(read: list[tuple[Path, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for path, value in read:
        if type(value) is _Short:
            path, value = path[: -value.by], value.value
        inner = data
        for key in path[:-1]:
            inner = inner.setdefault(key, {})
        if value is not MISSING:
            inner[path[-1]] = value
    return data


def _is_hidden(value: Any) -> bool:
    if type(value) is str:
        return _HIDDEN.search(value) is not None
    if type(value) is dict:
        return any(map(_is_hidden, value.values())) or any(map(_is_hidden, value))
    return (type(value) is list and any(map(_is_hidden, value))) or (type(value) is _Short and _is_hidden(value.value))


def _text_of(value: object) -> str:
    return json.dumps(value).removesuffix(".0")


def index_key(values: tuple[Any, ...]) -> object:
    """Equal wherever the values are equal to CEL or differ only in type. None where that cannot be told."""
    if not all(value is None or (type(value) in (str, *_SCALARS) and not _is_hidden(value)) for value in values):
        return None
    return tuple([value if type(value) is str else _text_of(value) for value in values])


def _compile(source: str, has_prior: bool) -> Any:
    try:
        return _environment(has_prior).compile(source)
    except RuntimeError as error:
        causes = re.findall(r"<input>:\d+:\d+: (.*)", str(error))
    # Only the type checker minds a whole number compared with a decimal one.
    if causes and all(re.search(r"'_[<>=!]=?_' applied to '\((double, int|int, double)\)'", cause) for cause in causes):
        return _environment(has_prior).compile(source, disable_check=True)
    cause = next(iter(causes), "it cannot be read").replace(" (in container '')", "")
    raise HajerError(f"is not valid CEL over args, result, failed{' and prior' * has_prior}: {cause}")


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
