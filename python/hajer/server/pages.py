"""The pages. Each shows the team of the key or session, so no address names a team."""

from collections import Counter

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.responses import Response

from hajer.server import charts, history
from hajer.server.branch import Suite, branch_of, counts, likely_default, obligation_states
from hajer.server.calls import Call, guarded
from hajer.server.paging import page_of
from hajer.server.production import production_of
from hajer.server.render import render
from hajer.server.repositories import Repository, declared_by, find_repository, link_command, list_repositories
from hajer.server.run_page import run_page
from hajer.server.runs import list_runs
from hajer.server.tables import runs


def home_page(call: Call) -> Response:
    of_team = runs.c.team_id == call.access.team_id
    with call.database.reading() as connection:
        linked = list_repositories(connection, call.access.team_id, call.number("page"), 25)
        branches = {one.id: branch_of(connection, one, declared_by(connection, one)) for one in linked.rows}
        likely = {one.id: likely_default(connection, one) for one in linked.rows if not branches[one.id].newest}
        violated = {one.id: production_of(connection, one).violated for one in linked.rows}
        unlinked = list_runs(connection, of_team, runs.c.repository_id.is_(None), number=call.number("runs"), size=10)
    return render(
        call.request,
        "home.html",
        call.access,
        linked=linked,
        branches=branches,
        likely=likely,
        violated=violated,
        unlinked=unlinked,
    )


def runs_page(call: Call) -> Response:
    with call.database.reading() as connection:
        page = list_runs(connection, runs.c.team_id == call.access.team_id, number=call.number("page"), size=50)
    return render(call.request, "runs.html", call.access, page=page)


def tests_page(call: Call) -> Response:
    query, team_id = call.request.query_params, call.access.team_id
    with call.database.reading() as connection:
        repository = _repository(connection, call)
        declared = declared_by(connection, repository)
        branch = branch_of(connection, repository, declared)
        likely = None if branch.newest else likely_default(connection, repository)
        obligations, suites = obligation_states(connection, repository, declared, branch), branch.suites
        production = production_of(connection, repository)
        obligations.sort(key=lambda state: state.id not in production.violated)
        chosen = next((one for one in suites if query.get("suite") in one.suite.keys), suites[0] if suites else None)
        suite = chosen.suite if chosen else Suite(repository.id, "", [])
        default_only = bool(chosen and chosen.latest) and query.get("branches") != "all"
        window = history.run_window(connection, suite, default_only=default_only, number=call.number("window"))
        tests = history.histories_in(connection, list(window.rows))
        own = (runs.c.team_id == team_id) & (runs.c.repository_id == repository.id)
        recent = list_runs(connection, own, number=call.number("runs"), size=10)
    return render(
        call.request,
        "tests.html",
        call.access,
        repository=repository,
        declared=declared,
        statuses=Counter(state.status for state in obligations if counts(state, declared)),
        obligations=page_of(obligations, call.number("obligations"), 15),
        production=production,
        states=obligations,
        branch=branch,
        likely=likely,
        suites=page_of(suites, call.number("suites"), 20),
        chosen=chosen,
        query=query,
        default_only=default_only,
        window=window,
        pass_rates=charts.pass_rates(list(window.rows)),
        costs=charts.costs(list(window.rows)),
        flaky=page_of(history.flakiest(tests), call.number("flaky"), 5),
        tests=page_of(history.matching(tests, query.get("q", "")), call.number("tests"), 25),
        several_columns=len({(test.provider, test.prompt) for test in tests}) > 1,
        recent=recent,
    )


def _repository(connection: Connection, call: Call) -> Repository:
    name = "{owner}/{name}".format(**call.request.path_params)
    if repository := find_repository(connection, call.access.team_id, name):
        return repository
    command = link_command(call.access, name)
    raise HTTPException(404, f"the team has linked no repository of this name; on the server, run `{command}`")


ROUTES = [
    guarded("/", home_page),
    guarded("/repos/{owner}/{name}", tests_page),
    guarded("/repos/{owner}/{name}/tests", tests_page),
    guarded("/runs", runs_page),
    guarded("/runs/{run_id}", run_page),
]
