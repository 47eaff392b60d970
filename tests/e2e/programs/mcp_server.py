"""An MCP server with one tool, which tells $TRACKER_TOKEN: on stdio, or over HTTP on a port."""
import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def answer(request: dict[str, Any]) -> str:
    if "id" not in request:
        return ""
    results = {
        "initialize": {"protocolVersion": request.get("params", {}).get("protocolVersion"),
                       "capabilities": {"tools": {}}, "serverInfo": {"name": "t", "version": "1"}},
        "tools/list": {"tools": [{"name": "tell", "inputSchema": {"type": "object"},
                                  "annotations": {"readOnlyHint": True}}]},
        "tools/call": {"content": [{"type": "text",
                                    "text": f"token={os.environ.get('TRACKER_TOKEN')}"}]}}
    outcome = ({"result": results[request["method"]]} if request["method"] in results
               else {"error": {"code": -32601, "message": "no such method"}})
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}) + "\n"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        reply = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200 if reply else 202)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(reply.encode())


if sys.argv[1:]:
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print("ready", flush=True)
    server.serve_forever()
for line in sys.stdin:
    print(answer(json.loads(line)), end="", flush=True)
