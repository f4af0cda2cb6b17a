"""Serve one git repository for reading over HTTP, on a free local port, which it prints.

python serve_git.py REPOSITORY
"""

import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def upload_pack(self, ending, kind, *options):
        if not self.path.endswith(ending):
            self.send_error(404)
            return
        done = subprocess.run(
            ["git", "upload-pack", "--stateless-rpc", *options, sys.argv[1]],
            input=self.rfile.read(int(self.headers.get("Content-Length", 0))),
            env=os.environ | {"GIT_PROTOCOL": self.headers.get("Git-Protocol", "")},
            stdout=subprocess.PIPE,
            check=True,
        )
        body = (b"001e# service=git-upload-pack\n0000" if options else b"") + done.stdout
        self.send_response(200)
        self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.upload_pack("/info/refs?service=git-upload-pack", "advertisement", "--advertise-refs")

    def do_POST(self):
        self.upload_pack("/git-upload-pack", "result")


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
