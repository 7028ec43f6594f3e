"""What the command prints, sends and exits with, as its suites end."""

import os

from hajer.errors import HajerError
from hajer.files import write_atomically
from hajer.payload.findings import has_failed_rule
from hajer.project.retention import prune_runs
from hajer.protocol import Plan
from hajer.review.flakiness import reaches_pass_rate
from hajer.review.run import Run
from hajer.review.summary import closing_lines, suite_report, summary_line
from hajer.runner.check import Listing
from hajer.runner.context import Context
from hajer.runner.request import Job
from hajer.runner.suite import TESTS_FAILED, Outcome


class Verdict:
    def __init__(self, context: Context, *, several: bool) -> None:
        self._context, self._request, self._console = context, context.request, context.console
        self._several = several
        self._codes: list[int] = []
        self._runs: list[Run] = []
        self._listing = Listing(context)
        self._matched = False
        self._unfound = dict.fromkeys(self._request.tests)

    def add(self, job: Job, outcome: Outcome) -> None:
        plan, run, code = outcome.plan, outcome.run, outcome.exit_code
        if run:
            self._console.release()
        for line in (outcome.trouble or "").splitlines()[:1]:
            self._console.err(f"{job.label}: error: {line}")
        for line in (outcome.trouble or "").splitlines()[1:]:
            self._console.err(f"  {line}")
        if run:
            code = self._report(job, outcome, run)
        elif plan and not code:
            code = self._without_results(job, plan)
        self._matched |= bool(run or code or (plan and plan["matching"]))
        self._codes.append(code)
        for test in plan["tests"] if plan else ():
            for name in (test["id"], test["description"]):
                self._unfound.pop(name or "", None)

    def close(self, began: float) -> int:
        context = self._context
        if self._request.check:
            self._listing.close(valid=not any(self._codes) and self._matched)
        if any(run.payload["results"] for run in self._runs):
            self._console.out(*closing_lines(self._runs, context.manifest, color=self._console.color))
        if "GITHUB_ACTIONS" in os.environ:
            from hajer.review.github import publish

            self._console.out(*publish(self._runs, context.manifest, os.environ))
        self._console.release()
        prune_runs(context.settings, began)
        is_whole = not (self._request.shard or self._request.failed or {*self._codes} - {0, TESTS_FAILED})
        if self._unfound and is_whole:
            raise HajerError(
                f"--test {next(iter(self._unfound))}: no selected test has that testCaseId or description;"
                " `hajer eval --check` lists them"
            )
        if not self._matched and not context.interrupts.exit_code:
            raise HajerError(
                "no test matches the filters; check them against the list that `hajer eval --check` prints"
            )
        # An interrupt outranks a run that went wrong, which outranks a failed test.
        return context.interrupts.exit_code or max(self._codes, key=lambda code: (code in (2, 5), code))

    def _without_results(self, job: Job, plan: Plan) -> int:
        request = self._request
        if not plan["matching"] and not (request.workflow or request.obligations or request.tests or plan["filters"]):
            self._console.err(f"{job.label}: error: {job.path or 'the suite'} has no tests; add some under `tests:`")
            return HajerError.exit_code
        if request.check:
            self._listing.add(job, plan)
        elif plan["matching"]:
            self._console.out(f"{job.label}: nothing to rerun: no selected test failed in the last run")
        elif self._several:
            self._console.err(f"{job.label}: skipped: no test matches")
        return 0

    def _report(self, job: Job, outcome: Outcome, run: Run) -> int:
        request, payload, code = self._request, run.payload, outcome.exit_code
        self._runs.append(run)
        self._console.out(*suite_report(run, self._context.manifest, color=self._console.color))
        if request.shard and not payload["results"] and not code:
            self._console.out(f"{job.label}: shard {request.shard[0]}/{request.shard[1]} is empty: nothing to run")
        elif request.min_pass_rate is not None and payload["status"] != "aborted":
            reached = reaches_pass_rate(payload, request.min_pass_rate, run.details)
            subject = "every test reaches" if reached else "not every test reaches"
            self._console.out(
                "a rule failed, which no pass rate outweighs"
                if has_failed_rule(payload)
                else f"{subject} the pass rate of {request.min_pass_rate:g}"
            )
            code = 0 if reached else TESTS_FAILED
        path, errors = run.path, [outcome.unkept] if outcome.unkept else []
        if job.payload_out:
            try:
                write_atomically(job.payload_out, outcome.body)
                path = path or job.payload_out
            except HajerError as error:
                errors.append(error)
        for problem in errors:
            self._console.err(f"{job.label}: error: {problem}")
            code = problem.exit_code
        self._console.hold(summary_line(payload, path, self._upload(job, outcome, run)))
        return code

    def _upload(self, job: Job, outcome: Outcome, run: Run) -> str:
        if not self._request.upload:
            return "not requested"
        if self._context.interrupts.exit_code:
            return "skipped (INTERRUPTED)"
        from hajer.client.upload import upload

        sent = upload(run.payload, self._context.settings, outcome.body)
        if sent.detail:
            self._console.err(f"{job.label}: upload {sent.outcome}: {sent.detail}")
        if sent.url:
            self._console.out(f"{job.label}: view the run at {sent.url}")
        return sent.outcome
