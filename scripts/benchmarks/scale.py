"""Large runs. One round each, since plain promptfoo takes minutes."""

from benchmarks.evals import versus
from benchmarks.measure import Figure
from benchmarks.suites import bench


def run() -> list[Figure]:
    with bench() as project:
        project.traced(2000)
        ours, theirs = project.hajer(memory=True), project.plain(memory=True)
        project.check_verdicts()
    with bench() as project:
        project.traced(20_000)
        large = project.hajer(memory=True)
        if "13334/20000 passed" not in large.output:
            raise SystemExit(f"the large run did not end as expected:\n{large.output[-2000:]}")
    with bench() as project:
        project.traced(200, spans=497)
        spans = versus(project, "200 tests of 500 spans each", 1, rounds=1)
    speed, growth = theirs.seconds / ours.seconds, large.seconds / ours.seconds / 10
    memory = f"{ours.largest_mb:.0f} MB against {theirs.largest_mb:.0f} MB"
    return [
        Figure(
            "2,000 traced tests", f"{ours.seconds:.1f} s against {theirs.seconds:.1f} s: {speed:.1f}x", "6x", speed >= 6
        ),
        Figure("2,000 tests: peak of the largest process", memory, "less", ours.largest_mb < theirs.largest_mb),
        Figure(
            "20,000 tests: time a test, against 2,000",
            f"{large.seconds:.1f} s: {growth:.2f}x",
            "within 1.3x",
            growth <= 1.3,
        ),
        Figure(
            "20,000 tests: peak of all processes", f"{large.total_mb:.0f} MB", "under 1,500 MB", large.total_mb < 1500
        ),
        spans,
    ]
