"""A test for each turn of a conversation, with what its reader must know or do."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from hajer._version import __version__
from hajer.conventions import HANDOFF, WORKFLOW_ARGUMENTS, WORKFLOW_ID, WORKFLOW_RESULT
from hajer.drafts.answers import Answer, answer_of, stub_of
from hajer.drafts.content import marks, read
from hajer.drafts.literals import is_plain_key, protected
from hajer.drafts.turns import Turn, broken_rules
from hajer.project.manifest import Obligation
from hajer.redaction import Redactor
from hajer.spans.model import ReceivedSpan
from hajer.spans.usage import is_model_call

_NO_ARGUMENTS = (
    "the workflow's arguments were not captured, so the test has no vars. Write them and remove the assertion, or"
    " draft from a new trace: set HAJER_CAPTURE_CONTENT=1 in production, and give a `with` block its `arguments`"
)
# For a test that would pass, and verify an obligation that it never tried.
_UNFINISHED = {"type": "javascript", "value": "({pass: false, score: 0, reason: 'do the TODOs of this draft'})"}
_NO_RULE = (
    "no violated rule was found, so nothing fails this test yet. Add an `assert:` that says what should have"
    " happened, such as {type: llm-rubric, value: ...} or {type: not-trajectory:tool-used, value: TOOL}, or a rule"
)


class Draft(NamedTuple):
    """`result` is what the workflow gave in production."""

    test: dict[str, Any]
    notes: list[str]
    result: str | None


def drafts_of(turns: Sequence[Turn], obligations: Sequence[Obligation], redactor: Redactor) -> Iterator[Draft]:
    answers = [_answers(turn, redactor) for turn in turns]
    # The model may call a tool in another turn than it did, so each turn has an answer for all: the nearest.
    nearest = {tool: each[:1] for own in reversed(answers) for tool, each in own.items()}
    violations = [_violated(turns[: place + 1], obligations) for place in range(len(turns))]
    for turn, own, violated in zip(turns, answers, violations, strict=True):
        workflow, notes = _subject(turn, violated, obligations)
        variables, var_notes = _vars(workflow, redactor)
        notes += var_notes
        stubs = {}
        for tool, each in (nearest | own).items():
            stubs[tool], stub_notes = stub_of(tool, each)
            notes += stub_notes
        nearest |= {tool: each[-1:] for tool, each in own.items()}
        ruled = [tool for each in obligations if each.id in violated for rule in each.rules for tool in rule.tools]
        judging = (each for each in obligations if each.workflow == workflow.attributes[WORKFLOW_ID])
        notes += _out_of_reach(turn, [tool for each in judging for rule in each.rules for tool in rule.tools], stubs)
        if is_hidden := any(span.tool in ruled and span.span_id in turn.inside for span in turn.tools):
            notes.append("until the rules can see that call, an assertion fails the test; then remove it")
        if turn is turns[-1] and not any(violations):
            notes.append(_NO_RULE)
        hajer = {
            "workflowId": protected(workflow.attributes[WORKFLOW_ID]),
            "obligationIds": protected(violated),
            "sourceTraceIds": [turn.trace.id],
            "generatedBy": f"hajer draft {__version__}",
            "stubs": stubs,
        }
        test = _test(turn, turns, {key: value for key, value in hajer.items() if value}, variables or {})
        if variables is None or is_hidden:
            test["assert"] = [_UNFINISHED]
        result = workflow.attributes.get(WORKFLOW_RESULT, workflow.status_message or None)
        notes = [redactor.text(note, 1000) for note in dict.fromkeys(notes)]
        yield Draft(test, notes, None if result is None else redactor.serialized(result, 1000))


def _test(turn: Turn, turns: Sequence[Turn], hajer: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
    description = f"Drafted from trace {turn.trace.id[:8]}"
    metadata = {"testCaseId": f"trace_{turn.trace.id}" + (f"_{turn.number}" if turn.number > 1 else "")}
    if len(turns) > 1:
        # A session's own id may be personal, or a template.
        name = (turn.trace.session or turn.trace.id).encode(errors="replace")
        metadata["conversationId"] = conversation = f"session_{hashlib.sha256(name).hexdigest()[:12]}"
        metadata["testCaseId"] = f"{conversation}_{metadata['testCaseId']}"
    test: dict[str, Any] = {"description": description, "vars": variables}
    if any(isinstance(value, list) for value in variables.values()):
        test["options"] = {"disableVarExpansion": True}
    test["metadata"] = metadata | {"hajer": hajer}
    return test


def _answers(turn: Turn, redactor: Redactor) -> dict[str, list[Answer]]:
    """A hand-off does nothing outside the agent. Nor can a stub reach what a stubbed tool had another service do."""
    answers = defaultdict(list)
    for span in turn.tools:
        outer = turn.inside.get(span.span_id, span)
        if HANDOFF not in span.attributes and _service(span) == _service(outer):
            # Another tracer's span may have free text for a name.
            answers[redactor.text(str(span.tool), 512)].append(answer_of(span, redactor))
    return answers


def _service(span: ReceivedSpan) -> object:
    return span.attributes.get("service.name")


def _violated(turns: Sequence[Turn], obligations: Sequence[Obligation]) -> list[str]:
    """The obligations that the last turn violates, by the rules here or by the platform's."""
    ids = [id for id, _ in broken_rules(turns, obligations)]
    return list(dict.fromkeys([*ids, *turns[-1].trace.violates]))


def _subject(turn: Turn, violated: list[str], obligations: Sequence[Obligation]) -> tuple[ReceivedSpan, list[str]]:
    """The workflow to test, and notes. Only its own workflow's rules judge a test."""
    ruled = {each.id: each.workflow for each in obligations if each.rules}
    wanted = {ruled.get(id) for id in violated}
    workflow = next((span for span in turn.workflows if span.attributes[WORKFLOW_ID] in wanted), turn.workflows[0])
    notes = [
        f"production violated {id}, but no hajer.yaml here has its rules for this workflow; the test needs them"
        for id in violated
        if ruled.get(id) != workflow.attributes[WORKFLOW_ID]
    ]
    return workflow, notes


def _vars(workflow: ReceivedSpan, redactor: Redactor) -> tuple[dict[str, Any] | None, list[str]]:
    arguments = read(workflow.attributes.get(WORKFLOW_ARGUMENTS), redactor)
    if not isinstance(arguments.value, dict):
        return None, [_NO_ARGUMENTS]
    variables = {name: protected(value) for name, value in arguments.value.items() if is_plain_key(name)}
    odd = [
        f"the argument {name} is left out, as no var can have its name"
        for name in arguments.value
        if name not in variables
    ]
    return variables, [*marks("vars", arguments), *odd]


def _out_of_reach(turn: Turn, ruled: list[str], stubs: dict[str, Any]) -> Iterator[str]:
    """Where the test will not go as production did. `ruled` are the tools that the workflow's rules name."""
    if not (turn.tools or any(map(is_model_call, turn.trace.spans))):
        yield "the trace has no tool or model call, so any tool runs for real; call hajer.instrument() in production"
    for span in turn.tools:
        if outer := turn.inside.get(span.span_id):
            yield f"{span.tool} ran inside {outer.tool}, whose stub hides it from the rules; remove it to test that"
        elif _service(span) != _service(turn.workflows[0]):
            yield f"{span.tool} ran in another service, where no stub reaches; declare its caller as a tool"
    called = {span.tool for span in turn.tools}
    for tool in ruled:
        if tool not in stubs and tool not in called:
            yield f"{tool} has no stub, as the trace has no call of it; add one, or it may run for real"
