"""Plays an API server for a cluster too large to hold here: its lists, one watch of pods, usage and the lease."""

import queue
import random
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import msgspec

from benchmarks.rig.fleet import Fleet
from lab.rest import Json

EVENTS_A_CHUNK = 50
VERSION = "1"


class SyntheticApi(ThreadingHTTPServer):
    """Plain HTTP on loopback. It holds each object as bytes, so that serving takes little from what is measured."""

    def __init__(self, fleet: Fleet) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fleet = fleet
        self.reset()
        self.lists: dict[str, list[bytes]] = defaultdict(list)
        for objects in (fleet.all_but_pods(), fleet.pods()):
            for body in objects:
                body["metadata"]["resourceVersion"] = VERSION
                plural = body["kind"].lower().replace("policy", "policie") + "s"
                self.lists[plural].append(msgspec.json.encode(body))
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self) -> None:
        """Forgets what earlier clients wrote, and leaves their watches with nothing more to send."""
        self.pod_events: queue.SimpleQueue[list[bytes]] = queue.SimpleQueue()
        self.written: dict[str, bytes] = {}

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """A client that is killed drops its connections."""

    def write_kubeconfig(self, path: Path) -> Path:
        config = {
            "current-context": "synthetic",
            "clusters": [{"name": "synthetic", "cluster": {"server": f"http://127.0.0.1:{self.server_port}"}}],
            "contexts": [{"name": "synthetic", "context": {"cluster": "synthetic"}}],
        }
        path.write_bytes(msgspec.json.encode(config))
        return path

    def restart_every_pod(self, last: Json) -> None:
        """In random order, as a cluster's pods change over the days. `last` is the final event."""
        shuffled = random.Random(1).sample(self.lists["pods"], len(self.lists["pods"]))
        for first in range(0, len(shuffled), EVENTS_A_CHUNK):
            self.pod_events.put(shuffled[first : first + EVENTS_A_CHUNK])
        last["metadata"]["resourceVersion"] = VERSION
        self.pod_events.put([msgspec.json.encode(last)])


class _Handler(BaseHTTPRequestHandler):
    server: SyntheticApi
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path, query = urlsplit(self.path).path, dict(parse_qsl(urlsplit(self.path).query))
        plural = path.rpartition("/")[2]
        if "watch" in query:
            self._watch(self.server.pod_events if plural == "pods" else queue.SimpleQueue(), query["timeoutSeconds"])
        elif path.startswith("/apis/metrics.k8s.io/") and plural == "pods":
            self._send(200, msgspec.json.encode({"items": self.server.fleet.pod_metrics(path.split("/")[-2])}))
        elif "limit" in query:
            self._page(self.server.lists[plural], int(query.get("continue", 0)), int(query["limit"]))
        else:
            self._send(200 if path in self.server.written or path == "/version" else 404, self.server.written.get(path))

    def do_PUT(self) -> None:
        written = msgspec.json.decode(self.rfile.read(int(self.headers["Content-Length"])))
        metadata, path = written.setdefault("metadata", {}), urlsplit(self.path).path
        metadata["resourceVersion"] = VERSION
        if path.endswith("/token"):
            written["status"] = {"token": "synthetic"}
        body = msgspec.json.encode(written)
        self.server.written[f"{path}/{metadata.get('name')}" if self.command == "POST" else path] = body
        self._send(200, body)

    do_POST = do_PATCH = do_PUT

    def log_message(self, *_: object) -> None:
        pass

    def _page(self, objects: list[bytes], first: int, size: int) -> None:
        end = first + size if size else len(objects)
        metadata = {"resourceVersion": VERSION, "continue": str(end) if end < len(objects) else ""}
        self._send(200, msgspec.json.encode({"metadata": metadata, "items": [*map(msgspec.Raw, objects[first:end])]}))

    def _watch(self, events: "queue.SimpleQueue[list[bytes]]", quiet_seconds: str) -> None:
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        chunk = b"first"
        while chunk:
            try:
                restarted = events.get(timeout=int(quiet_seconds))
            except queue.Empty:
                restarted = []
            chunk = b"".join(b'{"type":"MODIFIED","object":%s}\n' % pod for pod in restarted)
            chunk = chunk.replace(b'"restartCount":0', b'"restartCount":1')
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def _send(self, status: int, body: bytes | None) -> None:
        body = body or b"{}"
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
