"""`hajer draft`"""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import click

from hajer.client import fetch
from hajer.drafts.document import document
from hajer.drafts.sources import Trace, from_file, from_platform
from hajer.drafts.tests import Draft, drafts_of
from hajer.drafts.turns import MOST_TURNS, Turn, broken_rules, turns_of
from hajer.errors import HajerError
from hajer.project.manifest import Obligation, find_manifest
from hajer.redaction import redactor_for
from hajer.settings import Settings, load_settings
from hajer.text import counted, one_line

_MOST_NOTES = 20


@click.command("draft")
@click.argument("source", metavar="[TRACE_ID | FILE]", required=False)
@click.option("--session", metavar="ID", help="Draft this session's turns, as a conversation.")
@click.option("-o", "--output", metavar="FILE", help="The new YAML file to write. By default the tests are printed.")
def command(source: str | None, session: str | None, output: str | None) -> None:
    """Write tests from production traces: one on the platform, a session's, or those in an OTLP/JSON file.

    A test has the workflow's arguments as vars and the tools' results as stubs. Load it with `tests: file://FILE`.
    """
    if output is not None:
        _check_output(Path(output))
    settings, manifest = load_settings(), find_manifest(Path.cwd())
    obligations = manifest.obligations if manifest else []
    conversations = _conversations(_traces(source, session, settings, obligations))
    drafts = [draft for turns in conversations for draft in drafts_of(turns, obligations, redactor_for(settings))]
    text = document(drafts).encode()
    if output is None:
        click.echo(text, nl=False)
        return
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    with open(output, "xb") as stream:
        stream.write(text)
    _report(drafts, output)


def _check_output(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise HajerError(f"{path} exists, and a draft overwrites nothing; give -o another name")
    if path.suffix not in (".yaml", ".yml"):
        raise HajerError(f"a draft is YAML, and promptfoo goes by the name; end {path} with .yaml")


def _traces(
    source: str | None, session: str | None, settings: Settings, obligations: Sequence[Obligation]
) -> list[Trace]:
    if source and re.fullmatch("[0-9a-fA-F]{32}", source):
        if session is not None:
            raise HajerError("give a trace id or --session, not both")
        return _with_history(from_platform(settings, source.lower()), settings, obligations)
    if source:
        if not Path(source).exists():
            raise HajerError(f"{source} is neither a trace id, which has 32 hex digits, nor a file")
        traces = [trace for trace in from_file(Path(source)) if session in (None, trace.session)]
    elif not session:
        raise HajerError("give a trace id, --session ID, or an OTLP/JSON file")
    elif "[redacted:" in session:
        raise HajerError("a redacted id may stand for many customers' sessions; draft from a trace id")
    elif (ids := fetch.session_trace_ids(settings, session, MOST_TURNS)) is None:
        raise HajerError(f"the session has over {MOST_TURNS} traces; draft from a trace id")
    else:
        traces = [from_platform(settings, id) for id in ids]
    if not traces:
        of = "" if session is None else f" of the session {one_line(session)}; check the id given to hajer.session"
        raise HajerError(f"{source or 'the platform'} has no trace{of or '; give a file with spans'}")
    return traces


def _with_history(trace: Trace, settings: Settings, obligations: Sequence[Obligation]) -> list[Trace]:
    """Its session's earlier turns too, if the rules would judge it differently without them."""
    ids = fetch.session_trace_ids(settings, trace.session, MOST_TURNS) if trace.session else []
    if ids is None:
        _warn(f"this trace's session has over {MOST_TURNS} traces, and it is drafted without the earlier ones")
    if not ids or trace.id not in ids[1:] or not (own := turns_of(trace)):
        return [trace]
    earlier = [from_platform(settings, id) for id in ids[: ids.index(trace.id)]]
    turns = [turn for each in earlier for turn in turns_of(each)] + own
    broken, ever = broken_rules(turns, obligations), {span.tool for turn in turns for span in turn.tools}
    only_earlier = ever - {span.tool for turn in own for span in turn.tools}
    if broken != broken_rules(own, obligations) or any(only_earlier.intersection(rule.tools) for _, rule in broken):
        _warn("the rules' verdict depends on the session's earlier turns, so they are drafted too")
        return [*earlier, trace]
    _warn("this trace's session has earlier turns; if the agent needs them, draft with --session")
    return [trace]


def _conversations(traces: list[Trace]) -> list[list[Turn]]:
    conversations: defaultdict[object, list[Turn]] = defaultdict(list)
    skipped = 0
    for trace in traces:
        skipped += not (turns := turns_of(trace))
        for turn in turns:
            conversations[trace.session or (trace.id,)].append(turn)
    advice = "no workflow span; put the function that handles a request under @hajer.workflow"
    if not conversations:
        raise HajerError(f"there is {advice}, or wait if it is still running")
    if any(len(turns) > MOST_TURNS for turns in conversations.values()):
        raise HajerError(f"a session or a trace has over {MOST_TURNS} turns; draft from fewer")
    if skipped:
        _warn(f"left out {counted(skipped, 'trace')} with {advice}")
    return list(conversations.values())


def _report(drafts: list[Draft], output: str) -> None:
    notes = list(dict.fromkeys(note for draft in drafts for note in draft.notes))
    for note in notes[:_MOST_NOTES]:
        _warn(note)
    if notes[_MOST_NOTES:]:
        _warn(f"and {len(notes) - _MOST_NOTES:,} more, each a TODO in the file")
    names = dict.fromkeys(itertools.chain.from_iterable(draft.test["vars"] for draft in drafts))
    violated = dict.fromkeys(id for draft in drafts for id in draft.test["metadata"]["hajer"].get("obligationIds", []))
    lines = [
        f"hajer draft: wrote {counted(len(drafts), 'test')} to {output}",
        f"Add file://{output} to a suite's `tests:`, with the path as seen from the suite's folder.",
        names and f"Its prompt or provider must hand these vars to the workflow: {', '.join(names)}.",
        violated and f"Run `hajer eval` before the fix: it should fail on {', '.join(map(str, violated))}.",
    ]
    for line in filter(None, lines):
        click.echo(one_line(str(line), 4096))


def _warn(text: str) -> None:
    click.echo(f"hajer draft: warning: {one_line(text, 400)}", err=True)
