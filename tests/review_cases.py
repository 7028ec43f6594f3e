"""Runs in the shapes that the review tests need."""

from factories import make_payload, make_result, make_span
from hajer.payload.encode import encode
from hajer.payload.notes import Shard, repeat_note, shard_note
from hajer.project.details import write_details
from hajer.review.run import Run

OUTCOMES = {"P": "passed", "F": "failed", "E": "errored"}
HOSTILE = "<script>alert(1)</script> \x1b[31m\x9b \x00 | a\r\n::error file=x::boom\n ##[error]y \u202e \uffff ]]> `*x*`"


def rows(test_id, letters, **keys):
    """One result for each letter of such as "PPF". With no id, the engine's positional ones."""
    return [make_result(test_id, OUTCOMES[letter], **keys) for letter in letters]


def run_of(results, repeat=None, details=None, **keys):
    payload = make_payload(results, **keys)
    for result in payload["results"]:
        result["testCaseId"] = result["testCaseId"] or f"{result['testIdx']}-{result['promptIdx']}"
    if repeat:
        payload["warnings"] = [*payload["warnings"], repeat_note(repeat)]
    return Run(payload, None, details)


def shard(number, parts, results, selection="ab12", warnings=(), **keys):
    empty = {} if results else {"status": "passed", "engineExitCode": 0}
    return run_of(results, warnings=[*warnings, shard_note(Shard(number, parts, 4, selection))], **empty | keys)


def detail(file=None, line=None, **variables):
    return {"key": None, "file": file and str(file), "line": line, "prompt": None, "vars": variables}


def calling(*tools, arguments="{}", components=()):
    """The keys of a result whose trace holds these tool calls."""
    spans = [
        make_span(
            f"execute_tool {tool}",
            attributes={
                "gen_ai.tool.name": tool,
                "hajer.tool.id": f"tool_{tool}",
                "gen_ai.tool.call.arguments": arguments,
                "gen_ai.tool.call.result": f"did {arguments}",
            },
        )
        for tool in tools
    ]
    summary = {"count": len(spans), "errorCount": 0, "toolNames": list(dict.fromkeys(tools))}
    return {"spans": spans, "spanSummary": summary | {"componentIds": list(components), "workflowIds": []}}


def asserting(reason, kind="contains", passed=False):
    assertion = {"type": kind, "metric": None, "passed": passed, "score": float(passed), "reason": reason, "weight": 1}
    return {"assertions": [assertion], "error": None if passed else reason}


def ungraded(test_id, **keys):
    reason = "[E_NOT_GRADED] not graded, since the grader gave no verdict: API error: 503"
    return rows(test_id, "F", **asserting(reason, "not-llm-rubric") | keys)


def hostile_run(letter="F", text=HOSTILE):
    """A run with the text wherever a user's or a model's words can go."""
    keys = calling(text, arguments=text, components=[text]) | asserting(text, text, letter == "P")
    keys["spans"][0]["attributes"] |= {"error.type": text, "error.message": text}
    keys |= {"description": text, "output": text, "obligationIds": [text], "componentIds": [text + "2"]}
    results = rows(text, letter, provider={"id": text, "label": text}, workflowId=text, **keys) + rows("other", "P")
    git = {"commitSha": text, "branch": text, "dirty": False, "remoteUrl": None, "ci": None}
    return run_of(
        results, suiteId=text, warnings=[text], git=git, details=[detail("/" + text.replace("\0", ""), 3, x=text)] * 2
    )


def assert_inert(text):
    """Nothing in it would be acted on by a terminal or a CI runner."""
    assert not set(text) & set("\x1b\x9b\x00\r\u202e")
    assert "##[" not in text
    assert not [line for line in text.splitlines() if line.lstrip().startswith("::")]


def save(path, run):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(run.payload))
    return path


def keep(cache, project, run):
    """Stores the run as `hajer eval` does."""
    folder = save(cache / "runs" / run.payload["runId"] / "payload.json", run).parent
    write_details(folder, project.resolve(), run.payload, run.details or [detail() for _ in run.payload["results"]])
    return run.payload["runId"]
