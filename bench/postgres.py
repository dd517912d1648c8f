"""A throwaway Postgres cluster, made with the installed programs."""

import os
import pwd
import shutil
import subprocess
import tempfile
from glob import glob
from pathlib import Path
from typing import Any, Self

from bench.programs import free_port

NOT_INSTALLED = "Postgres is not installed. Get it with `apt-get install postgresql` or `brew install postgresql`."

_USUAL_PLACES = ("/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin")


def installed_programs() -> Path | None:
    places = [found for pattern in _USUAL_PLACES for found in sorted(glob(pattern), reverse=True)]
    initdb = shutil.which("initdb", path=os.pathsep.join([os.environ["PATH"], *places]))
    return Path(initdb).resolve().parent if initdb else None


class Postgres:
    def __init__(self, programs: Path, **settings: object) -> None:
        self.programs = programs
        self.settings = settings

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="podium-postgres-"))
        self.as_owner: dict[str, Any] = {}
        # Postgres refuses to run as root.
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.as_owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.port = free_port()
        self.run("initdb", "--auth=trust", "--username=podium", "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    @property
    def pid(self) -> int:
        return int((self.folder / "data/postmaster.pid").read_text().split()[0])

    def start(self) -> None:
        settings = " ".join(f"-c {name}={value}" for name, value in self.settings.items())
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} {settings}"
        self.run("pg_ctl", "start", "--wait", "--log", f"{self.folder}/log", "-o", options)

    def stop(self, mode: str = "immediate") -> None:
        self.run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def url(self, name: str = "postgres") -> str:
        return f"postgresql://podium@127.0.0.1:{self.port}/{name}"

    def run(self, program: str, *arguments: str) -> None:
        command = [str(self.programs / program), "-D", f"{self.folder}/data", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self.as_owner)
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
