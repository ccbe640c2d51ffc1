"""One S3 bucket on loopback, addressed by path. It checks each request's signature and hash."""

import hashlib
import hmac
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.sax.saxutils import escape

BUCKET, PREFIX, REGION = "team-files", "console/one", "eu-test-1"
KEY, SECRET = "dummy-key", "dummy/secret+of@the:bucket"
# So that boto3 asks no metadata address and reads none of this machine's files.
ISOLATED = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "BOTO_CONFIG": os.devnull,
    "no_proxy": "127.0.0.1",
}
SIGNED = re.compile(r"AWS4-HMAC-SHA256 Credential=(.+?)/(.+), SignedHeaders=(.+), Signature=(\w+)")
UNSUPPORTED = re.compile("x-amz-acl|x-amz-trailer|content-encoding|range", re.I)
PAGE = 2  # Small, so that a client which does not ask for the next page is found out.


class FakeS3(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects, self.calls, self.violations = {}, [], []
        self.is_down = False
        self.answering = threading.Event()  # Clear it, and requests hang.
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def url(self, secret=SECRET):
        place = f"{BUCKET}/{PREFIX}?endpoint=http://127.0.0.1:{self.server_port}&region={REGION}"
        return f"s3://{KEY}:{quote(secret, safe='')}@{place}"

    @property
    def variables(self):
        return {"AGENTCONSOLE_FILES_URL": self.url(), **ISOLATED}

    def get(self, name):
        return self.objects.get(f"{PREFIX}/{name}")

    def close(self):
        self.answering.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        bucket, _, key = unquote(url.path)[1:].partition("/")
        self.server.calls.append((self.command, key))
        self.server.answering.wait()
        if self.server.is_down:
            return self.refuse(503, "ServiceUnavailable")
        if not self.is_signed(url.path, query, body):
            return self.refuse(403, "SignatureDoesNotMatch")
        if bucket != BUCKET:
            return self.refuse(404, "NoSuchBucket")
        if not key and self.command == "GET" and query.get("prefix", "").startswith(PREFIX):
            return self.send(200, self.listing(query))
        extras = [name for name in self.headers if UNSUPPORTED.match(name)]
        if query or extras or not key.startswith(f"{PREFIX}/"):
            self.server.violations.append(f"{self.command} {self.path} {extras}")
            return self.refuse(501, "NotImplemented")
        if self.command == "PUT":
            self.server.objects[key] = body
            return self.send(200)
        if self.command == "DELETE":
            self.server.objects.pop(key, None)
            return self.send(204)
        if key not in self.server.objects:
            return self.refuse(404, "NoSuchKey")
        return self.send(200, self.server.objects[key])

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

    def is_signed(self, path, query, body):
        found = SIGNED.fullmatch(self.headers.get("Authorization", ""))
        digest = hashlib.sha256(body).hexdigest()
        if not found or self.headers.get("X-Amz-Content-SHA256") != digest:
            return False
        key, scope, names, signature = found.groups()
        pairs = "&".join(f"{name}={quote(query[name], safe='')}" for name in sorted(query))
        headers = "".join(f"{name}:{self.headers[name]}\n" for name in names.split(";"))
        request = "\n".join([self.command, path, pairs, headers, names, digest])
        time = self.headers["X-Amz-Date"]
        text = f"AWS4-HMAC-SHA256\n{time}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
        signed = f"AWS4{SECRET}".encode()
        for part in (time[:8], REGION, "s3", "aws4_request", text):
            signed = hmac.digest(signed, part.encode(), "sha256")
        return (key, signature) == (KEY, signed.hex())

    def listing(self, query):
        prefix = query["prefix"]
        below = (key.removeprefix(prefix) for key in self.server.objects if key.startswith(prefix))
        names = {prefix + "".join(rest.partition("/")[:2]) for rest in below}
        left = sorted(name for name in names if name > query.get("marker", ""))
        xml = f"<IsTruncated>{str(len(left) > PAGE).lower()}</IsTruncated>"
        for name in map(escape, left[:PAGE]):
            outer, inner = ("CommonPrefixes", "Prefix") if name[-1] == "/" else ("Contents", "Key")
            xml += f"<{outer}><{inner}>{name}</{inner}></{outer}>"
        if len(left) > PAGE:
            xml += f"<NextMarker>{escape(left[PAGE - 1])}</NextMarker>"
        return f"<ListBucketResult>{xml}</ListBucketResult>".encode()

    def refuse(self, status, code):
        self.send(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())

    def send(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.md5(body).hexdigest()}"')
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
