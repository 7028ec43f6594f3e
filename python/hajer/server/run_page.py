"""The page of one run."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.responses import Response

from hajer.payload.model import Payload
from hajer.payload.read import parse_payload
from hajer.review.changes import notable
from hajer.review.compare import TestChange, compare_runs, with_lost
from hajer.review.coverage import STATUSES, Coverage, measure_coverage
from hajer.review.html import overview
from hajer.review.html.listing import Entry, Targets, list_entries, list_filters
from hajer.review.run import Run
from hajer.server.branch import baseline_of, standing_run, suite_named
from hajer.server.calls import Call
from hajer.server.outline import bounded, labelled_tests
from hajer.server.paging import page_of
from hajer.server.render import address_key, render
from hajer.server.repositories import Declared, declared_by, find_repository
from hajer.server.runs import StoredRun, body_of, find_run
from hajer.server.traces import stored_among


def run_page(call: Call) -> Response:
    team_id, query = call.access.team_id, call.request.query_params
    with call.database.reading() as connection:
        run = find_run(connection, team_id, call.request.path_params["run_id"])
        if run is None:
            raise HTTPException(404, "the team has no run with this id; send it with `hajer upload RUN`")
        repository = find_repository(connection, team_id, run.repository) if run.repository else None
        suite = repository and suite_named(connection, repository, run.summary["suite"])
        baseline, standing = suite and baseline_of(connection, suite, run), suite and standing_run(connection, suite)
        payload = _payload(connection, run)
        head = [Run(payload)]
        base = [Run(_payload(connection, baseline))] if baseline else []
        comparison = compare_runs(base, head) if base else None
        entries = list_entries(head, base, comparison)
        filters = list_filters(entries)
        chosen, opened = _chosen(entries, filters, payload, query), query.getlist("open")
        first_open = next((row for row, entry in enumerate(chosen) if entry.key in opened), 0)
        results = page_of(chosen, call.number("page") if "page" in query else first_open // 25 + 1, 25)
        sources = (source for entry in results.rows for source in entry.result["sourceTraceIds"])
        stored = stored_among(connection, team_id, call.retention_days, sources)
        coverage = _titled(
            with_lost(measure_coverage(head), comparison), repository and declared_by(connection, repository)
        )
    stats, _ = overview.totals(head)
    obligations = page_of(coverage.obligations, call.number("obligations"), 25)
    targets = Targets(entries)

    def test_url(suite: str, test_id: str, about: TestChange | str) -> str | None:
        row = targets.find(suite, test_id, about)
        return None if row is None else f"?id={address_key(test_id)}&open={entries[row].key}#{entries[row].key}"

    return render(
        call.request,
        "run.html",
        call.access,
        run=run,
        payload=payload,
        baseline=baseline,
        standing=standing,
        comparison=comparison,
        changes=page_of(notable(comparison) if comparison else [], call.number("changes"), 25),
        stats=stats,
        headline=overview.headline(stats, run.summary["status"]),
        tiles=overview.tiles(head, stats, coverage, comparison),
        filters=filters,
        query=query,
        results=results,
        opened=opened,
        obligations=obligations,
        coverage=coverage._replace(obligations=list(obligations.rows)),
        trace_url=lambda trace_id: f"/traces/{trace_id.lower()}" if trace_id.lower() in stored else None,
        test_url=test_url,
        filter_url=lambda name, value: f"?{name}={address_key(value)}#results",
    )


def _payload(connection: Connection, run: StoredRun) -> Payload:
    payload: Payload = bounded(parse_payload(body_of(connection, run)))
    return payload


def _chosen(
    entries: list[Entry], filters: dict[str, dict[str, list[int]]], payload: Payload, query: Mapping[str, str]
) -> list[Entry]:
    """`test` is one row of the Tests page; `id` is a testCaseId on every provider and prompt."""
    choices: defaultdict[str, dict[str, list[int]]] = defaultdict(dict, filters)
    if "id" in query:
        for row, entry in enumerate(entries):
            choices["id"].setdefault(entry.result["testCaseId"], []).append(row)
    if "test" in query:
        places = {id(entry.result): row for row, entry in enumerate(entries)}
        for label, tests in labelled_tests(payload).items():
            choices["test"][label] = [places[id(payload["results"][row])] for test in tests for row in test.rows]
    kept = set(range(len(entries)))
    for name, options in choices.items():
        if wanted := query.get(name):
            kept &= {row for value, rows in options.items() if address_key(value) == wanted for row in rows}
    return [entries[row] for row in sorted(kept)]


def _titled(coverage: Coverage, declared: Declared | None) -> Coverage:
    """With the manifest's titles, failing first. The other obligations may be other suites' to test."""
    titles = {obligation.id: obligation.title for obligation in declared.obligations} if declared else {}
    obligations = [obligation._replace(title=titles.get(obligation.id)) for obligation in coverage.obligations]
    return coverage._replace(obligations=sorted(obligations, key=lambda one: STATUSES.index(one.state)))
