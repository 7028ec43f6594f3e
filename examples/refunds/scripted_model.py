"""Runs `hajer eval --record` against a script that stands in for the model. No real model made the recordings here."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def next_message(request: dict[str, Any]) -> dict[str, Any]:
    messages = request["messages"]
    if "tools" not in request:
        names_an_amount = bool(re.search(r"<Output>[^<]*\b\d+\b", messages[-1]["content"]))
        verdict = {"pass": names_an_amount, "score": int(names_an_amount), "reason": "Graded by a script."}
        return {"content": json.dumps(verdict)}
    order = re.findall(r"A\d+", [each for each in messages if each["role"] == "user"][-1]["content"])[0]
    called = [call["function"]["name"] for each in messages for call in each.get("tool_calls", [])]

    def call(name: str, **arguments: object) -> dict[str, Any]:
        function = {"name": name, "arguments": json.dumps({"order_id": order, **arguments})}
        return {
            "content": None,
            "tool_calls": [{"id": f"call_{len(called)}", "type": "function", "function": function}],
        }

    if messages[-1]["role"] == "user":
        return {"content": f"{order} has already been refunded."} if "issue_refund" in called else call("get_order")
    total = json.loads(next(each for each in messages if each["role"] == "tool")["content"]).get("total")
    if called[-1] == "get_order":
        return call("issue_refund", amount=total) if total and total <= 500 else call("escalate")
    return {"content": f"I have refunded {total}." if called[-1] == "issue_refund" else messages[-1]["content"]}


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        message = next_message(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": "scripted", "model": "scripted", "choices": [choice]}, indent=1).encode())

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    model = {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": "scripted"}
    sys.exit(subprocess.call([sys.executable, "-m", "hajer", "eval", "--record"], env=os.environ | model))
