"""The part of Cloud Storage's JSON API that gcsfs uses, on loopback.

`from mock_gcs import gcs` gives a test the fixture: one bucket, `gs://bucket`.
"""

import base64
import hashlib
import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

PAGE = 50


class Storage(ThreadingHTTPServer):
    """Set `refuse(method, key)` to return a status, and that request fails with it."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.objects, self.uploads, self.downloaded, self.written = {}, [], [], []
        self.refuse = lambda method, key: None
        self.lock, self._generations = threading.RLock(), itertools.count(1_700_000_000_000_000)

    def put(self, key, data=b"x", metadata=None):
        with self.lock:
            item = {
                "kind": "storage#object",
                "bucket": "bucket",
                "name": key,
                "size": str(len(data)),
                "generation": str(next(self._generations)),
                "md5Hash": base64.b64encode(hashlib.md5(data).digest()).decode(),
            }
            self.objects[key] = item | ({"metadata": metadata} if metadata else {}), data
            return self.objects[key][0]

    def put_folder(self, key, folder):
        for path in filter(lambda path: path.is_file(), folder.rglob("*")):
            self.put(f"{key}/{path.relative_to(folder).as_posix()}", path.read_bytes())

    def files(self, folder):
        """The bytes of everything below `folder`, by relative name."""
        with self.lock:
            below = [key for key in self.objects if key.startswith(f"{folder}/")]
            return {key[len(folder) + 1 :]: self.objects[key][1] for key in below}

    def handle_error(self, request, client_address):
        """Tests kill their clients."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            status, content, *headers = self.answer(body)
        if status >= 400:
            content = {"error": {"code": status, "message": content}}
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for header in (("Content-Length", len(data)), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_DELETE = serve

    def answer(self, body):
        store, url = self.server, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path.startswith("/session/"):
            return self.chunk(store.uploads[int(url.path.split("/")[-1])], body)
        bucket, _, key = url.path.partition("/storage/v1/b/")[2].partition("/o")
        key, item = unquote(key[1:]), None
        if query.get("uploadType") == "multipart":
            boundary = self.headers["Content-Type"].split('"')[1].encode()
            head, body = (p.partition(b"\n\n")[2][:-1] for p in body.split(b"--" + boundary)[1:3])
            item = json.loads(head)
        elif query.get("uploadType") == "resumable":
            item = json.loads(body)
        key = item["name"] if item else key
        if status := store.refuse(self.command, key):
            return status, "The caller does not have permission"
        if bucket != "bucket":
            return 404, "The specified bucket does not exist."
        if query.get("uploadType") == "resumable":
            store.uploads.append((item, query, bytearray()))
            return 200, b"", ("Location", f"{store.address}/session/{len(store.uploads) - 1}")
        if item:
            return self.commit(item, query, body)
        if not key:
            return self.listing(query)
        if key not in store.objects:
            return 404, "No such object"
        item, data = store.objects[key]
        if self.command == "DELETE":
            if not self.allows(key, query):
                return 412, "Precondition failed"
            del store.objects[key]
            return 204, b""
        if query.get("alt") != "media":
            return 200, item
        store.downloaded.append(key)
        if span := self.headers.get("Range"):
            first, last = span.removeprefix("bytes=").split("-")
            return 206, data[int(first) : int(last) + 1 if last else None]
        return 200, data

    def allows(self, key, query):
        now = self.server.objects[key][0]["generation"] if key in self.server.objects else "0"
        return query.get("ifGenerationMatch", now) == now

    def commit(self, item, query, data):
        if not self.allows(item["name"], query):
            return 412, "Precondition failed"
        self.server.written.append(item["name"])
        return 200, self.server.put(item["name"], bytes(data), item.get("metadata"))

    def chunk(self, upload, body):
        item, query, data = upload
        if self.command == "DELETE":
            return 499, "Cancelled"
        data += body
        if self.headers["Content-Range"].endswith(f"/{len(data)}"):
            return self.commit(item, query, data)
        return 308, b"", ("Range", f"bytes=0-{len(data) - 1}")

    def listing(self, query):
        prefix, after = query.get("prefix", ""), query.get("pageToken", "")
        keys = sorted(key for key in self.server.objects if key.startswith(prefix) and key > after)
        page = keys[: min(PAGE, int(query.get("maxResults", PAGE)))]
        found = {"kind": "storage#objects"}
        found |= {"items": [self.server.objects[key][0] for key in page]} if page else {}
        return 200, found | ({"nextPageToken": page[-1]} if page != keys else {})


@pytest.fixture
def gcs(monkeypatch, tmp_path):
    """Subprocesses inherit it. With a `gs://` cache, the local half is in `tmp_path`."""
    from udapart_jax import remote

    with Storage() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.address)
        monkeypatch.setenv("NO_GCE_CHECK", "true")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
        yield server
        server.shutdown()
    remote._connected.cache_clear()
