"""A real PostgreSQL in a temporary folder, reached by a Unix socket only."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

_CHECKOUT = Path(__file__).parents[2]


def _programs():
    folders = [os.environ["PATH"], *sorted(Path("/usr/lib/postgresql").glob("*/bin")), _CHECKOUT / ".tools" / "bin"]
    initdb = shutil.which("initdb", path=os.pathsep.join(map(str, folders)))
    if initdb is None:
        raise RuntimeError("PostgreSQL's initdb was not found; install PostgreSQL, or run scripts/test, which does")
    return Path(initdb).resolve().parent


@contextlib.contextmanager
def running_postgres(durable=False):
    """Gives a function that makes an empty database and returns its URL."""
    programs, numbers = _programs(), itertools.count(1)
    # Not pytest's folder: a socket's path has at most 107 bytes, and another user must reach it.
    with tempfile.TemporaryDirectory(prefix="hajer-pg-") as folder:
        options = {"cwd": folder, "stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            options |= {"user": "nobody", "group": 65534, "extra_groups": []}
        log = Path(folder, "log")
        with log.open("wb") as output:
            initdb = [
                programs / "initdb",
                "-D",
                "data",
                "-U",
                "hajer",
                "-A",
                "trust",
                "-E",
                "UTF8",
                "--no-locale",
                "-N",
            ]
            assert subprocess.run(initdb, stdout=output, **options).returncode == 0, log.read_text()
            settings = ["-h", "", "-k", folder, "-p", "5432", *([] if durable else ["-F"])]
            process = subprocess.Popen([programs / "postgres", "-D", "data", *settings], stdout=output, **options)

        def new_database():
            name = f"hajer_{next(numbers)}"
            admin.execute(f"CREATE DATABASE {name}")
            return f"postgresql://hajer@/{name}?host={folder}&port=5432"

        try:
            with _connect(folder, process, log) as admin:
                yield new_database
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()


def _connect(folder, process, log):
    deadline = time.monotonic() + 60
    while True:
        try:
            return psycopg.connect(host=folder, port=5432, user="hajer", dbname="postgres", autocommit=True)
        except psycopg.OperationalError:
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
