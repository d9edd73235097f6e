"""Enough of Cloud Storage's JSON API, on loopback, for the real gcsfs, TensorStore and Google clients."""

import contextlib
import email
import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *arguments):
        pass

    def answer(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            status, content, headers = self.route(
                unquote(url.path).partition("/o/")[2], url.path, dict(parse_qsl(url.query)), body
            )
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(content), "Content-Type": "application/json"} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def describe(self, name):
        content, generation = self.server.objects[name]
        times = dict.fromkeys(("updated", "timeCreated"), "2020-01-01T00:00:00.000Z")
        return {
            "kind": "storage#object",
            "bucket": "bucket",
            "name": name,
            "size": str(len(content)),
            "generation": str(generation),
            **times,
        }

    def route(self, name, path, query, body):
        objects = self.server.objects
        name = query.get("name", name)
        if query.get("uploadType") == "multipart" or (query.get("uploadType") == "resumable" and not name):
            parts = email.message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + body)
            name = json.loads(parts.get_payload(0).get_payload() if parts.is_multipart() else body)["name"]
            body = parts.get_payload(1).get_payload(decode=True) if parts.is_multipart() else body
        if query.get("uploadType") == "resumable":
            return 200, {}, {"Location": f"http://{self.headers['Host']}/upload/o?name={quote(name)}"}
        generation = str(objects.get(name, (None, 0))[1])
        if query.get("ifGenerationMatch", generation) != generation:
            return 412, {"error": {"code": 412, "message": "Precondition Failed"}}, {}
        if self.command in ("POST", "PUT"):
            objects[name] = body, next(self.server.generations)
            return 200, self.describe(name), {}
        if path.rstrip("/").endswith("/o"):
            prefix, split = query.get("prefix", ""), "delimiter" in query
            rests = [key.removeprefix(prefix) for key in sorted(objects) if key.startswith(prefix)]
            folders = sorted({f"{prefix}{rest.split('/')[0]}/" for rest in rests if split and "/" in rest})
            files = [self.describe(prefix + rest) for rest in rests if not split or "/" not in rest]
            return 200, {"kind": "storage#objects", "items": files, "prefixes": folders}, {}
        if not name:
            return 200, {"kind": "storage#bucket", "name": "bucket"}, {}
        if name not in objects:
            return 404, {"error": {"code": 404, "message": "Not Found"}}, {}
        if self.command == "DELETE":
            del objects[name]
            return 204, b"", {}
        if query.get("ifGenerationNotMatch") == generation:
            return 304, b"", {}
        if query.get("alt") != "media":
            return 200, self.describe(name), {}
        content, headers = objects[name][0], {"x-goog-generation": generation}
        if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            return 200, content, headers
        first, last = int(wanted[1]), min(int(wanted[2] or len(content)), len(content) - 1)
        return 206, content[first : last + 1], headers | {"Content-Range": f"bytes {first}-{last}/{len(content)}"}


@contextlib.contextmanager
def serve_bucket():
    """Yields `gs://bucket`'s objects, and an environment in which clients reach it and look for no credentials."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as server:
        server.objects, server.generations, server.lock = {}, itertools.count(1), threading.Lock()
        server.request_queue_size = 256
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        environment = dict.fromkeys(("STORAGE_EMULATOR_HOST", "TENSORSTORE_GCS_HTTP_URL"), f"http://{host}")
        environment |= dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_IP", "GCE_METADATA_ROOT"), host)
        environment |= dict.fromkeys(("FSSPEC_GCS_TOKEN", "FSSPEC_GS_TOKEN", "GOOGLE_AUTH_TOKEN_FOR_TESTING"), "anon")
        environment |= {
            "GOOGLE_CLOUD_PROJECT": "test",
            "NO_GCE_CHECK": "true",
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        }
        try:
            yield server.objects, environment
        finally:
            server.shutdown()
