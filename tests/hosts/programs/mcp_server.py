"""An MCP server on standard streams with one tool, `fetch`, which returns a file of the project."""

import json
import sys
from pathlib import Path

TOOL = {
    "name": "fetch",
    "description": "Return a document.",
    "inputSchema": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
}


def result_of(method, params):
    if method == "initialize":
        about = {"name": "docs", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [TOOL]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": Path(sys.argv[1], params["arguments"]["name"]).read_text()}]}
    return {}


for line in sys.stdin:
    call = json.loads(line)
    if "id" in call:
        result = result_of(call["method"], call.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}), flush=True)
