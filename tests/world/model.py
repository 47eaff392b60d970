"""A model API that makes any of the three agents run one tool call, and records the result."""
import json
from collections.abc import Callable, Iterator
from ssl import SSLContext
from typing import Any

from . import addresses
from .network import HttpHandler, Side

Json = dict[str, Any]
ANSWER = "mock-model-is-done"


def _message_events(block: Json, delta: Json, stop_reason: str) -> Iterator[Json]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    yield {"type": "message_start", "message": {
        "id": "msg_1", "type": "message", "role": "assistant", "model": "mock", "content": [],
        "stop_reason": None, "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}
    yield {"type": "message_stop"}


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


class Model:
    """Asks for the shell `command`, or for `tool` (name, arguments), then says ANSWER.

    `results` holds the tools' output, and `requests` the path, headers and body of each request.
    One whose headers `accepts` refuses gets status 401. `other` answers all other paths.
    """

    def __init__(self, side: Side, address: str = addresses.MODEL, port: int = 80,
                 url: str = "http://model.example", tls: SSLContext | None = None) -> None:
        self.url = url
        self.command: str | None = None
        self.tool: tuple[str, Json] | None = None
        self.results: list[str] = []
        self.earlier_calls = 0  # raise it for one more call in the same conversation
        self.requests: list[Json] = []
        self.accepts: Callable[[dict[str, str]], bool] = lambda headers: True
        self.other: Callable[[HttpHandler, bytes], None] = \
            lambda handler, body: handler.reply("{}", 404, "application/json")
        model = self

        class Handler(HttpHandler):
            def do_GET(self) -> None:
                model.other(self, b"")

            def do_POST(self) -> None:
                api = {"messages": model._messages, "responses": model._responses}.get(
                    self.path.partition("?")[0].rpartition("/")[2])
                body = self.body()
                if not api:
                    return model.other(self, body)
                request = json.loads(body)
                headers = {name.lower(): value for name, value in self.headers.items()}
                if not model.accepts(headers):
                    return self.reply('{"error": {"type": "authentication_error"}}', 401,
                                      "application/json")
                model.requests.append({"path": self.path, "headers": headers, "body": request})
                self.reply("".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
                                   for event in api(request)), kind="text/event-stream")

        self.server = side.http(address, port, Handler, tls)

    def _next_call(self, results: list[str], shell: str | None,
                   arguments: Json) -> tuple[str, Json] | None:
        results = results[self.earlier_calls:]
        self.results += results[-1:]
        if results or not shell:  # side requests, such as for a title, offer no shell
            return None
        return self.tool or ((shell, arguments) if self.command else None)

    def _messages(self, request: Json) -> Iterator[Json]:
        results = [_text(part.get("content", "")) for message in request["messages"]
                   for part in message["content"]
                   if isinstance(part, dict) and part["type"] == "tool_result"]
        shell = next((tool["name"] for tool in request.get("tools", [])
                      if tool["name"].lower() == "bash"), None)
        if call := self._next_call(results, shell, {"command": self.command}):
            return _message_events(
                {"type": "tool_use", "id": f"toolu_{len(results) + 1}", "name": call[0],
                 "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(call[1])}, "tool_use")
        return _message_events({"type": "text", "text": ""},
                               {"type": "text_delta", "text": ANSWER}, "end_turn")

    def _responses(self, request: Json) -> Iterator[Json]:
        results = [_text(item["output"]) for item in request["input"]
                   if item.get("type") == "function_call_output"]
        item = {"type": "message", "role": "assistant",
                "content": [{"type": "output_text", "text": ANSWER}]}
        if call := self._next_call(results, "exec_command",
                                   {"cmd": self.command, "yield_time_ms": 30000}):
            item = {"type": "function_call", "call_id": f"call_{len(results) + 1}", "name": call[0],
                    "arguments": json.dumps(call[1])}
        yield {"type": "response.created", "response": {"id": "resp_1"}}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": "resp_1"}}
