"""The Tests page as runs pile up, uploads a second, and production traces, on both databases."""

import itertools
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks import traces
from benchmarks.measure import Figure, turn_about
from factories import make_result, make_span
from hajer.payload.encode import encode
from server.platform_process import Server, Team, make_git, make_run
from server.postgres import running_postgres

FEW, MANY, RESULTS, CLIENTS = 50, 5000, 200, 4
_TESTS_PAGE = "/repos/acme/shop/tests"


def run() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder, running_postgres(durable=True) as new_database:
        return [
            *_measure("SQLite", f"sqlite:///{folder}/few.db", f"sqlite:///{folder}/many.db"),
            *_measure("PostgreSQL", new_database(), new_database()),
            *traces.measure("SQLite", f"sqlite:///{folder}/traces.db"),
            *traces.measure("PostgreSQL", new_database()),
        ]


def _measure(database: str, few_url: str, many_url: str) -> Iterator[Figure]:
    with Server(few_url) as few_server, Server(many_url) as many_server:
        few, many = few_server.team(), many_server.team()
        _fill(few, FEW)
        rate = MANY / _fill(many, MANY)
        small, large = turn_about(lambda: few.page(_TESTS_PAGE), lambda: many.page(_TESTS_PAGE), rounds=41)
    work = f"{database}: Tests page, {MANY:,} runs of {RESULTS} results"
    yield Figure(work, f"{large * 1000:.0f} ms", "under 200 ms", large < 0.2)
    yield Figure(f"{work}, against {FEW} runs", f"{large / small:.2f}x", "within 2x", large <= 2 * small)
    yield Figure(f"{database}: uploads of {RESULTS} results, {CLIENTS} clients, one process", f"{rate:.0f} a second")


def _fill(team: Team, count: int) -> float:
    """The seconds it took to upload that many runs. A third are pull requests, and a few tests fail in each."""
    team.link()
    templates = list(itertools.islice(itertools.cycle([_payload(variant) for variant in range(12)]), count))

    def upload(number: int) -> None:
        team.upload(templates[number].replace(b"evalrun_", b"evalrun_%032x" % number, 1))

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(upload, range(count)))
    return time.perf_counter() - start


def _payload(variant: int) -> bytes:
    results = [
        make_result(
            f"test-{number}",
            "passed" if (number + variant) % 40 else "failed",
            obligationIds=[f"obl_{number % 20}"],
            cost=0.001 + variant / 10_000,
            spans=[make_span(attributes={"gen_ai.tool.name": "find_order"}) for _ in range(3)],
        )
        for number in range(RESULTS)
    ]
    git = make_git() if variant % 3 else make_git("change", prNumber=variant + 1, repository="acme/shop")
    return encode(make_run(results, git=git, runId="evalrun_"))
