"""Throwaway servers on loopback."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import quote

from aiosmtpd.controller import Controller

from helpers.marks import require

# Awkward for URLs, for Jinja and for connection strings.
PASSWORD = "s3cret p@ss'{{ x }}"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class PostgresServer:
    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = shutil.which("initdb") or (debian and debian[-1])
        require(initdb, "PostgreSQL")
        self.programs, self.port = Path(initdb).resolve().parent, free_port()
        self.folder = Path(tempfile.mkdtemp())
        (self.folder / "password").write_text(PASSWORD)
        # The server refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._call(
            "initdb", "-U", "admin", "-A", "scram-sha-256", "--pwfile=password", "-N", "-E", "UTF8"
        )
        self.start()

    def _call(self, program, *arguments):
        command = [self.programs / program, "-D", "data", *arguments]
        subprocess.run(
            command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -F -c timezone=America/Los_Angeles"
        self._call("pg_ctl", "-o", options, "-l", "log", "-w", "start")

    def stop(self):
        self._call("pg_ctl", "-m", "immediate", "-w", "stop")

    def remove(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def url(self, user="admin", password=PASSWORD, database="postgres"):
        return f"postgresql://{user}:{quote(password, safe='')}@127.0.0.1:{self.port}/{database}"

    def connect(self, **login):
        import psycopg2

        connection = psycopg2.connect(self.url(**login))
        connection.autocommit = True
        return connection.cursor()


class Webhook:
    def __init__(self):
        self.messages, self.status, self.accepts = [], 200, lambda message: True
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if (status := hook.status if hook.accepts(message) else 400) == 200:
                    hook.messages.append(message)
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self.server.server_port}/secret-token"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    @property
    def titles(self):
        return [message["title"] for message in self.messages]


class Mailbox:
    def __init__(self):
        self.messages = []
        self.server = Controller(self, hostname="127.0.0.1", port=free_port())
        self.url = (
            f"mailto://127.0.0.1:{self.server.port}?from=runs@example.org&to=data@example.org"
        )
        self.server.start()

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    @property
    def titles(self):
        return [message["Subject"] for message in self.messages]
