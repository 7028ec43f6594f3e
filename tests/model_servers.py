"""A loopback server that speaks OpenAI's chat and Responses APIs, Anthropic's, Gemini's and Bedrock's, streamed or not.

    with model_server(ToolCall("get_order", {"id": 7}), "It has shipped.") as server:
        OpenAI(base_url=server.openai_url, api_key="test")   # or run the app with server.env
        len(server.requests)

Each reply is a text, a ToolCall, an HTTP error status, CUT_SHORT, or a function of the request's body that returns
one of those. The last reply repeats. Every answer reports USAGE.
"""

import contextlib
import json
import re
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from typing import NamedTuple

# `prompt` includes `cached`, as it does on a span.
USAGE = {"prompt": 12, "completion": 5, "total": 17, "cached": 4}
# The connection breaks in the middle of the answer.
CUT_SHORT = object()


class ToolCall(NamedTuple):
    name: str
    arguments: dict


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _call_id(request):
    """Frameworks refuse an id that the conversation has used."""
    return f"call_{len(set(re.findall(r'call_[0-9]+', json.dumps(request)))) + 1}"


def _chat(reply, request):
    """Returns the whole answer and its stream of events, as the others do."""
    head = {"id": "chatcmpl-1", "created": 1, "model": request.get("model")}
    usage = {
        "prompt_tokens": USAGE["prompt"],
        "completion_tokens": USAGE["completion"],
        "total_tokens": USAGE["total"],
        "prompt_tokens_details": {"cached_tokens": USAGE["cached"]},
    }
    if isinstance(reply, ToolCall):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        call = {"id": _call_id(request), "type": "function", "function": function}
        message, finish = {"content": None, "tool_calls": [call]}, "tool_calls"
        deltas = [{"tool_calls": [call | request.get("metadata", {}).get("delta", {"index": 0})]}]
    else:
        message, finish, deltas = {"content": reply}, "stop", [{"content": half} for half in _halves(reply)]
    steps = [{"index": 0, "delta": delta, "finish_reason": None} for delta in [{"role": "assistant"}, *deltas]]
    chunks = [{"choices": [step]} for step in [*steps, {"index": 0, "delta": {}, "finish_reason": finish}]]
    if request.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish}
    whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [*(head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks), "[DONE]"]


def _responses(reply, request):
    place = {"item_id": "item_1", "output_index": 0}
    if isinstance(reply, ToolCall):
        empty = {
            "id": "item_1",
            "type": "function_call",
            "call_id": _call_id(request),
            "name": reply.name,
            "arguments": "",
        }
        item = empty | {"arguments": json.dumps(reply.arguments)}
        steps = [place | {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}]
    else:
        empty = {"id": "item_1", "type": "message", "role": "assistant", "status": "completed", "content": []}
        part = {"type": "output_text", "text": "", "annotations": []}
        item, place = empty | {"content": [part | {"text": reply}]}, place | {"content_index": 0}
        steps = [place | {"type": "response.content_part.added", "part": part}]
        steps += [
            place | {"type": "response.output_text.delta", "delta": half, "logprobs": []} for half in _halves(reply)
        ]
    usage = {
        "input_tokens": USAGE["prompt"],
        "output_tokens": USAGE["completion"],
        "total_tokens": USAGE["total"],
        "input_tokens_details": {"cached_tokens": USAGE["cached"]},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": request.get("model"), "tools": []}
    whole = head | {"status": "completed", "output": [item], "usage": usage}
    events = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": empty},
        *steps,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _messages(reply, request):
    if isinstance(reply, ToolCall):
        empty = {"type": "tool_use", "id": "toolu_1", "name": reply.name, "input": {}}
        block, stop = empty | {"input": reply.arguments}, "tool_use"
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(json.dumps(reply.arguments))]
    else:
        empty, block, stop = {"type": "text", "text": ""}, {"type": "text", "text": reply}, "end_turn"
        deltas = [{"type": "text_delta", "text": half} for half in _halves(reply)]
    prompt = {"input_tokens": USAGE["prompt"] - USAGE["cached"], "cache_read_input_tokens": USAGE["cached"]}
    completion = {"output_tokens": USAGE["completion"]}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": request.get("model")}
    events = [
        {"type": "message_start", "message": head | {"content": [], "usage": prompt | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": completion},
        {"type": "message_stop"},
    ]
    return head | {"content": [block], "stop_reason": stop, "usage": prompt | completion}, events


def _gemini(reply, request):
    """A list of ToolCalls is a parallel call."""
    calls = [reply] if isinstance(reply, ToolCall) else reply
    parts = (
        [{"text": reply}] if isinstance(reply, str) else [{"functionCall": {"name": n, "args": a}} for n, a in calls]
    )
    usage = {
        "promptTokenCount": USAGE["prompt"],
        "candidatesTokenCount": USAGE["completion"],
        "totalTokenCount": USAGE["total"],
        "cachedContentTokenCount": USAGE["cached"],
    }
    whole = {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }
    return whole, [whole]


def _converse(reply, request):
    """Text only."""
    usage = {"inputTokens": USAGE["prompt"], "outputTokens": USAGE["completion"], "totalTokens": USAGE["total"]}
    message = {"role": "assistant", "content": [{"text": reply}]}
    events = [{"contentBlockIndex": 0, "delta": {"text": half}} for half in _halves(reply)]
    return {"output": {"message": message}, "stopReason": "end_turn", "usage": usage}, events


def _aws_frame(event):
    pairs = ((b":event-type", b"contentBlockDelta"), (b":message-type", b"event"))
    headers = b"".join(struct.pack(f">B{len(n)}sBH{len(v)}s", len(n), n, 7, len(v), v) for n, v in pairs)
    payload = json.dumps(event).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


_APIS = {"converse": _converse, "converse-stream": _converse}
_APIS |= {"completions": _chat, "responses": _responses, "messages": _messages}
_APIS |= {"generateContent": _gemini, "streamGenerateContent": _gemini}


def following_the_prompt(request):
    """A model that makes the calls which `asking_for` wrote in the prompt, one a turn, and then says "Done."."""
    body = json.dumps(request)
    plan = json.loads(bytes.fromhex(re.findall(r"plan:([0-9a-f]+)", body)[-1]))
    done = len(re.findall(r'"role": "tool"|"function_call_output"|"tool_result"|"functionResponse"', body))
    return ToolCall(*plan[done]) if done < len(plan) else "Done."


def asking_for(*calls):
    return f"plan:{json.dumps(calls).encode().hex()}"


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


class _Handler(BaseHTTPRequestHandler):
    # Connections are kept open, as a vendor's are, so a client that outlives its event loop is found out.
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server, path = self.server, self.path.partition("?")[0]
        with server.lock:
            server.requests.append(SimpleNamespace(path=path, headers=self.headers, body=request))
            reply = server.replies[min(len(server.requests), len(server.replies)) - 1]
            # Anthropic's server remembers a thread. This one does so for one client at a time.
            if request.get("thread", {}).get("type") == "continue":
                request = request | {"earlier": server.thread}
            server.thread = request
        reply = reply(request) if callable(reply) else reply
        status, kind = 200, "application/json"
        if isinstance(reply, int):
            status = reply
            body = json.dumps({"type": "error", "error": {"type": "api_error", "message": "the model is unwell"}})
        else:
            whole, events = _APIS[re.split("[/:]", path)[-1]]("Cut short." if reply is CUT_SHORT else reply, request)
            body = json.dumps(whole)
            if request.get("stream") or "stream" in path:
                kind, body = "text/event-stream", "".join(map(_event, events))
        body = body.encode()
        if path.endswith("converse-stream") and status == 200:
            kind, body = "application/vnd.amazon.eventstream", b"".join(map(_aws_frame, events))
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if reply is CUT_SHORT:
            body, self.close_connection = body[: len(body) // 2], True
        self.wfile.write(body)

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextlib.contextmanager
def model_server(*replies):
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.replies, server.requests, server.lock = replies or ("Hello there.",), [], threading.Lock()
        server.anthropic_url = f"http://127.0.0.1:{server.server_port}"
        server.openai_url = f"{server.anthropic_url}/v1"
        server.env = {
            "OPENAI_BASE_URL": server.openai_url,
            "OPENAI_API_KEY": "test",
            "ANTHROPIC_BASE_URL": server.anthropic_url,
            "ANTHROPIC_API_KEY": "test",
            "GOOGLE_GEMINI_BASE_URL": server.anthropic_url,
            "GOOGLE_API_KEY": "test",
            # Or these two would reach for their vendors.
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
