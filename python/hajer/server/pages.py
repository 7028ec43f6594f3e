"""The pages. Each shows the team of the key or session, so no address names a team."""

from collections import Counter

from starlette.exceptions import HTTPException
from starlette.responses import Response

from hajer.server import charts, history
from hajer.server.calls import Call, guarded
from hajer.server.paging import page_of
from hajer.server.production import production_of
from hajer.server.render import render
from hajer.server.repositories import declared_by, find_repository, list_repositories
from hajer.server.run_page import run_page
from hajer.server.runs import first_run, list_runs
from hajer.server.tables import runs


def home_page(call: Call) -> Response:
    of_team = runs.c.team_id == call.access.team_id
    with call.database.reading() as connection:
        linked = list_repositories(connection, call.access.team_id, call.number("page"), 25)
        latest = {one.id: first_run(connection, of_team, runs.c.repository_id == one.id) for one in linked.rows}
        unlinked = list_runs(connection, of_team, runs.c.repository_id.is_(None), number=call.number("runs"), size=10)
    return render(call.request, "home.html", call.access, linked=linked, latest=latest, unlinked=unlinked)


def runs_page(call: Call) -> Response:
    with call.database.reading() as connection:
        page = list_runs(connection, runs.c.team_id == call.access.team_id, number=call.number("page"), size=50)
    return render(call.request, "runs.html", call.access, page=page)


def tests_page(call: Call) -> Response:
    path, query, team_id = call.request.path_params, call.request.query_params, call.access.team_id
    with call.database.reading() as connection:
        repository = find_repository(connection, team_id, f"{path['owner']}/{path['name']}")
        if repository is None:
            raise HTTPException(404, "the team has linked no repository of this name")
        declared = declared_by(connection, repository)
        suites = history.suite_states(connection, repository, declared)
        obligations = history.obligation_states(connection, repository, declared, suites)
        production = production_of(connection, repository)
        obligations.sort(key=lambda state: state.id not in production.violated)
        suite = next((one for one in suites if one.key == query.get("suite")), suites[0] if suites else None)
        default_only = bool(suite and suite.latest) and query.get("branches") != "all"
        window = history.run_window(
            connection, repository, suite.key if suite else "", default_only=default_only, number=call.number("window")
        )
        tests = history.histories_in(connection, list(window.rows))
        own = (runs.c.team_id == team_id) & (runs.c.repository_id == repository.id)
        recent = list_runs(connection, own, number=call.number("runs"), size=10)
    return render(
        call.request,
        "tests.html",
        call.access,
        repository=repository,
        declared=declared,
        statuses=Counter(state.status for state in obligations if history.counts(state, declared)),
        obligations=page_of(obligations, call.number("obligations"), 15),
        production=production,
        states=obligations,
        current=[one for one in suites if not one.retired],
        suites=page_of(suites, call.number("suites"), 20),
        suite=suite,
        default_only=default_only,
        window=window,
        pass_rates=charts.pass_rates(list(window.rows)),
        costs=charts.costs(list(window.rows)),
        flaky=page_of(history.flakiest(tests), call.number("flaky"), 5),
        tests=page_of(tests, call.number("tests"), 25),
        several_columns=len({tuple(test.parts[1:]) for test in tests}) > 1,
        recent=recent,
    )


ROUTES = [
    guarded("/", home_page),
    guarded("/repos/{owner}/{name}/tests", tests_page),
    guarded("/runs", runs_page),
    guarded("/runs/{run_id}", run_page),
]
