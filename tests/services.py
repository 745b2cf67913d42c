"""A real PostgreSQL and a real S3 server, each on loopback and in a folder of its own."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

PASSWORD = "very/secret@4-the-tests"
QUOTED_PASSWORD = "very%2Fsecret%404-the-tests"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def postgres_folder():
    """Debian keeps the server's programs off the path."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(program).parent for program in reversed(found) if program), None)


class Postgres:
    def __init__(self, durable=False):
        self.port = free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        self._options = (
            f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={'on' if durable else 'off'} -c max_connections=200"
        )

    def __enter__(self):
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-U", "conductor", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *failure):
        with suppress(subprocess.CalledProcessError):
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", self._options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    def url(self, database):
        return f"postgresql://conductor:{QUOTED_PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        query(self.url("postgres"), f"CREATE DATABASE {(name := f'test_{secrets.token_hex(6)}')}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [postgres_folder() / program, *arguments, "-D", "data"]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)


def query(url, statement, *values):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


class S3:
    """MinIO, with one bucket. Its address names the keys, the region and the endpoint, so no client looks elsewhere."""

    def __init__(self, folder):
        self.port, self.bucket = free_port(), folder / "runs"
        self.bucket.mkdir(parents=True)

    def url(self, prefix, password=QUOTED_PASSWORD):
        return f"s3://conductor:{password}@runs/{prefix}?region=us-east-1&endpoint=http://127.0.0.1:{self.port}"

    def start(self):
        settings = {"ROOT_USER": "conductor", "ROOT_PASSWORD": PASSWORD, "UPDATE": "off", "BROWSER": "off"}
        environment = {f"MINIO_{name}": value for name, value in settings.items()}
        self._process = subprocess.Popen(
            [shutil.which("minio"), "server", "--quiet", "--address", f"127.0.0.1:{self.port}", self.bucket.parent],
            env={"HOME": str(self.bucket.parents[1]), "PATH": os.environ["PATH"], **environment},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while self._process.poll() is None:
            with suppress(OSError), direct.open(f"http://127.0.0.1:{self.port}/minio/health/cluster"):
                return
            time.sleep(0.05)
        raise RuntimeError("MinIO did not start")

    def stop(self):
        self._process.kill()
        self._process.wait()


def _needs(is_there, variable, what):
    if not is_there:
        (pytest.fail if os.environ.get(variable) else pytest.skip)(f"{what} is not installed")


@pytest.fixture(scope="session")
def postgres():
    _needs(postgres_folder(), "REQUIRE_POSTGRES", "PostgreSQL's server")
    with Postgres() as server:
        yield server


@pytest.fixture
def s3(tmp_path):
    _needs(shutil.which("minio"), "REQUIRE_S3", "MinIO's server")
    (server := S3(tmp_path / "minio")).start()
    yield server
    server.stop()


@pytest.fixture
def database_url(postgres, monkeypatch, tmp_path):
    """A new database and a shared folder, which the variables name."""
    monkeypatch.setenv("CONDUCTOR_DATABASE_URL", url := postgres.new_database())
    monkeypatch.setenv("CONDUCTOR_FILES_URL", str(tmp_path / "shared"))
    yield url
    query(postgres.url("postgres"), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def either_database(request):
    if request.param == "postgresql":
        request.getfixturevalue("database_url")
    return request.param
