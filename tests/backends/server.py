"""The stand-in's side on 127.0.0.1: its routes, their faults, and the processes that use it."""

import json
import os
import re
import subprocess
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

TOKEN = "sTandIn-Key_0123456789abcdefghijKLMNOPQRSTUV"
DROP = "drop"

_ROUTES = {
    "token": "POST /identity/token",
    "search": "POST /v3/resources/search",
    "catalog": r"GET /plan-(\w+)",
    "devices": "GET /backends",
    "device": r"GET /backends/(\w+)/(\w+)",
    "usage": "GET /instances/usage",
    "submit": "POST /jobs",
    "list": "GET /jobs",
    "poll": r"GET /jobs/(\w+)",
    "results": r"GET /jobs/(\w+)/results",
    "metrics": r"GET /jobs/(\w+)/metrics",
    "cancel": r"POST /jobs/(\w+)/cancel",
    "open_batch": "POST /sessions",
    "batch": r"GET /sessions/(\w+)",
    "close_batch": r"PATCH /sessions/(\w+)",
}


@dataclass
class _Fault:
    route: str
    action: object
    after: bool
    skip: int
    times: float


class Refusal(Exception):
    pass


class Server:
    """A subclass has `reset`, `_tick` for each request, and a method `_ROUTE` for each route."""

    def __init__(self, home):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self._lock = threading.Lock()
        self._processes = []
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        tests = Path(__file__).parent
        self.environment = {
            **dict.fromkeys(["IAM_URL", "GLOBAL_SEARCH_URL", "GLOBAL_CATALOG_URL"], self.url),
            "QISKIT_IBM_URL": self.url,
            "QISKIT_IBM_TOKEN": TOKEN,
            "HOME": str(home),
            "no_proxy": "127.0.0.1",
            "USAGE_DATA_OPT_OUT": "True",
            "PYTHONPATH": os.pathsep.join([str(tests / "site"), str(tests.parent.parent)]),
        }
        self.reset()
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def fault(self, route, action, *, after=False, skip=0, times=1):
        """Spoil calls of a route with an HTTP status, `DROP`, or a function that is called first.

        With `after`, the request takes effect and only its reply is spoiled.
        """
        assert route in _ROUTES
        self._faults.append(_Fault(route, action, after, skip, times))

    def has_fault(self, route):
        return any(fault.route == route and fault.times for fault in self._faults)

    def clear_faults(self):
        self._faults.clear()

    def spawn(self, *arguments, cwd=None):
        """Start Python with these arguments, confined to the stand-in, with its output piped."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, *map(str, arguments)]
        environment = {**os.environ, **self.environment}
        self._processes.append(
            subprocess.Popen(command, cwd=cwd, env=environment, text=True, **pipes)
        )
        return self._processes[-1]

    def kill(self):
        """Kill the process spawned last. As a fault's action it also drops the request."""
        self._processes[-1].kill()
        self._processes[-1].wait()
        return DROP

    def close(self):
        for process in self._processes:
            with process:
                process.kill()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method, url, headers, body):
        """Return a status and a reply, or `DROP`."""
        address = urlsplit(url)
        matches = ((n, re.fullmatch(p, f"{method} {address.path}")) for n, p in _ROUTES.items())
        route, match = next((name, match) for name, match in matches if match)
        self.calls[route] += 1
        self._tick()
        fault = self._due(route)
        if fault and not fault.after and (spoiled := self._spoil(fault)):
            return spoiled
        request = {"query": parse_qs(address.query), "headers": headers, "body": body}
        try:
            if headers.get("Authorization", "").startswith("apikey"):
                raise Refusal(401, f"Not authorized: {headers['Authorization']}")
            with self._lock:
                reply = 200, getattr(self, f"_{route}")(request, *match.groups())
        except Refusal as refusal:
            reply = refusal.args[0], {"errors": [{"message": refusal.args[1]}]}
        return (fault and fault.after and self._spoil(fault)) or reply

    def _due(self, route):
        due = None
        for fault in self._faults:
            if fault.route == route and fault.skip:
                fault.skip -= 1
            elif fault.route == route and fault.times and due is None:
                fault.times -= 1
                due = fault
        return due

    def _spoil(self, fault):
        action = fault.action() if callable(fault.action) else fault.action
        if isinstance(action, int):  # a careless service might quote the key
            return action, {"errors": [{"message": f"Injected fault for {TOKEN}"}]}
        return DROP if action == DROP else None


class _Handler(BaseHTTPRequestHandler):
    def _handle(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.stand_in.answer(self.command, self.path, self.headers, body)
        if answer == DROP:
            return
        status, reply = answer
        content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = _handle

    def log_message(self, *_):
        pass
