"""What --check prints: the tests that a run would take."""

from typing import Any

from hajer.protocol import Plan
from hajer.redaction import redactor_for
from hajer.review.terminal import json_text, table
from hajer.runner.context import Context
from hajer.runner.request import Job
from hajer.text import counted


class Listing:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._suites: list[dict[str, Any]] = []

    def add(self, job: Job, plan: Plan) -> None:
        redactor = redactor_for(self._context.settings)
        tests = [
            {
                "position": test["position"],
                "testCaseId": test["id"],
                "description": test["description"] and redactor.text(test["description"], 1024),
                "workflowId": (test["hajer"] or {}).get("workflowId"),
                "obligationIds": (test["hajer"] or {}).get("obligationIds", []),
                "results": test["rows"],
            }
            for test in plan["tests"]
        ]
        warnings = [redactor.text(warning, 2048) for warning in plan["warnings"]]
        self._suites.append({"suiteId": job.suite_id, "path": job.path, "tests": tests, "warnings": warnings})
        if not self._context.request.as_json:
            lines = [f"  {line}" for line in table([_row(test) for test in tests], color=False)] if tests else []
            self._context.console.out(*lines, f"{job.label}: valid: {counted(len(tests), 'test')} selected")

    def close(self, *, valid: bool) -> None:
        if self._context.request.as_json:
            self._context.console.out(json_text({"valid": valid, "suites": self._suites}))


def _row(test: dict[str, Any]) -> list[str]:
    name = test["testCaseId"] or f"#{test['position']}"
    return [name, test["workflowId"] or "-", ", ".join(test["obligationIds"]), test["description"] or ""]
