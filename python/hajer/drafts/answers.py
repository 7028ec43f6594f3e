"""Tool calls as the answers of stubs."""

import builtins
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from hajer.conventions import ERROR_CLASS, FRAMEWORK, RESULT, RESULT_IS_TEXT
from hajer.drafts.content import Content, marks, read
from hajer.drafts.literals import protected
from hajer.redaction import Redactor
from hajer.spans.model import ReceivedSpan
from hajer.spans.tools import arguments_key

_IMPORTABLE = re.compile(r"(?!__main__\.)\w+(?:\.\w+)+")
_INVALID = "pydantic_core._pydantic_core.ValidationError"
# With these a framework turns down the model's arguments, as it will again in a test. They are not the tool's answer.
_REFUSALS = (_INVALID, "agents.exceptions.ModelBehaviorError")


class Answer(NamedTuple):
    """`kind` is `returns` or `raises`. `doubt` says what the trace lacks of it."""

    args: Content | None
    kind: str
    outcome: Content
    doubt: str | None = None


_NOTHING = Content(None, is_clipped=False)
_NEVER_RAN = Answer(None, "returns", _NOTHING, "is not known, as the framework refused every call; put it in")


def answer_of(span: ReceivedSpan, redactor: Redactor) -> Answer:
    attributes = span.attributes
    args = read(attributes[key], redactor) if (key := arguments_key(attributes)) else None
    if args and (args.is_clipped or not isinstance(args.value, dict)):
        args = None
    if span.failed:
        path = str(attributes.get(ERROR_CLASS, attributes.get("error.type", "an error")))
        if FRAMEWORK in attributes and path in _REFUSALS:
            return _NEVER_RAN
        said = span.status_message.removeprefix(f"{path.rpartition('.')[2]}: ")
        message, kind = read(said, redactor, is_text=True), _class_for(path)
        raises = message._replace(value=f"{kind or 'Exception'}: {message.value}".removesuffix(": "))
        doubt = None if kind else f"has Exception in place of {path}; name a class that the test can import"
        return Answer(args, "raises", raises, doubt)
    # OpenInference has its own name for the result.
    if (result := attributes.get(RESULT, attributes.get("output.value"))) is None:
        doubt = "was not captured; put it in. If the tool is a `with` block, make it a function, which can be stubbed"
        return Answer(args, "returns", _NOTHING, doubt)
    return Answer(args, "returns", read(result, redactor, is_text=RESULT_IS_TEXT in attributes))


def _class_for(path: str) -> str | None:
    if path == _INVALID:
        return "ValueError"  # Its base class: it cannot be made from a message.
    kind = getattr(builtins, path, None)
    is_builtin = isinstance(kind, type) and issubclass(kind, BaseException)
    return path if is_builtin or _IMPORTABLE.fullmatch(path) else None


def stub_of(tool: str, answers: list[Answer]) -> tuple[list[dict[str, Any]], list[str]]:
    """The stub, and its notes. It answers any call, and demands none."""
    answers = [each for each in answers if each is not _NEVER_RAN] or answers
    if all((each.kind, each.outcome) == (answers[0].kind, answers[0].outcome) for each in answers):
        answers = answers[:1]
    if all(each.args == answers[0].args for each in answers):
        answers = [each._replace(args=None) for each in answers]
    notes = [note for place, each in enumerate(answers) for note in _notes(f"stubs.{tool}[{place}]", each)]
    return [_written(each) for each in answers], notes


def _written(answer: Answer) -> dict[str, Any]:
    written = {"args": protected(answer.args.value)} if answer.args else {}
    written[answer.kind] = protected(answer.outcome.value)
    return written | {"lenient": True} if answer.args or answer.kind == "raises" else written


def _notes(place: str, answer: Answer) -> Iterator[str]:
    if answer.args:
        yield from marks(f"{place}.args", answer.args)
    yield from marks(f"{place}.{answer.kind}", answer.outcome)
    if answer.doubt:
        yield f"{place}.{answer.kind} {answer.doubt}"
