"""A scripted model for real agent CLIs to talk to. It needs only the standard library.

Usage: model.py ADDRESS:PORT SCRIPT REQUESTS

It speaks Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and Gemini on loopback,
prints `ready` once it listens, and appends each request to the file REQUESTS as a line of JSON.

SCRIPT is a JSON list of steps, one for each request. A step has any of these keys:

    say        the answer's text
    shell      a command, for the agent's shell tool
    read       a path, for its reading tool
    write      a path, for its writing tool, with `content`
    arguments  more arguments for that tool
    error      a kind of error from errors.json, in place of an answer
    plain      true if the step also answers a request that offers no tools
"""

from __future__ import annotations

import json
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import errors
import formats
import tools
from formats import Json

ROUTES = {
    "/messages": ("anthropic", formats.anthropic),
    "/responses": ("openai", formats.responses),
    "/chat/completions": ("openai", formats.chat),
    ":generateContent": ("gemini", formats.gemini),
    ":streamGenerateContent": ("gemini", formats.gemini),
}


class Script:
    """Hands out the steps in order. The last one repeats."""

    def __init__(self, steps: list[Json], requests: Path) -> None:
        self.lock = threading.Lock()
        self.steps = steps
        self.requests = requests
        self.taken = 0
        self.tools_seen: dict[str, Json] = {}

    def answer(self, body: Json, offers_tools: bool) -> Json:
        with self.lock:
            step = self.steps[min(self.taken, len(self.steps) - 1)]
            # Titles, routing and summaries are asked for without tools, and take no step.
            scripted = offers_tools or step.get("plain", False)
            with self.requests.open("a") as log:
                record = {"step": self.taken if scripted else None, "body": body}
                print(json.dumps(record), file=log)
            self.taken += scripted
            return step if scripted or "error" in step else {"say": "Side answer"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    script: Script

    def log_message(self, format: str, *args: object) -> None:
        pass

    def send(self, status: int, text: str, headers: dict[str, str] | None = None) -> None:
        data = text.encode()
        defaults = {"content-type": "application/json", "content-length": str(len(data))}
        # An agent that was cancelled has hung up.
        with suppress(OSError):
            self.send_response(status)
            for name, value in (defaults | (headers or {})).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)

    def read_body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return data

    def do_GET(self) -> None:
        self.send(404, json.dumps({"error": {"message": "no such route"}}))

    do_HEAD = do_GET

    def do_POST(self) -> None:
        body = json.loads(self.read_body() or "{}")
        path = self.path.split("?")[0]
        route = next((route for end, route in ROUTES.items() if path.endswith(end)), None)
        if path.endswith(("/count_tokens", ":countTokens")):
            self.send(
                200, json.dumps(dict.fromkeys(["input_tokens", "totalTokens"], formats.INPUT))
            )
        elif route is None:
            self.do_GET()
        else:
            self.play(path, body, *route)

    def play(self, path: str, body: Json, vendor: str, render: formats.Format) -> None:
        offered = tools.offered(body)
        step = self.script.answer(body, bool(offered))
        if "error" in step:
            status, error, headers = errors.response(vendor, step)
            self.send(status, json.dumps(error), headers)
            return
        # A model can call a tool that has been withdrawn. It is for the agent to refuse.
        self.script.tools_seen |= offered
        call = tools.call(step, self.script.tools_seen)
        model = body.get("model") or path.split("/")[-1].split(":")[0]
        text = step.get("say", "" if call else "No such tool was offered.")
        whole, stream = render(model, text, call)
        if body.get("stream") or path.endswith(":streamGenerateContent"):
            self.send(200, stream, {"content-type": "text/event-stream"})
        else:
            self.send(200, json.dumps(whole))


def main() -> None:
    address, script, requests = sys.argv[1:]
    host, port = address.split(":")
    Handler.script = Script(json.loads(Path(script).read_text()), Path(requests))
    server = ThreadingHTTPServer((host, int(port)), Handler)
    print("ready", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
