"""Another commit of Podium, installed outside the checkout so that it can be measured beside this one."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from bench.lab import ROOT


def resolve(ref: str) -> str | None:
    """Return the abbreviated id of the commit that `ref` names, if the checkout has it."""
    command = ["git", "rev-parse", "--short", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip() or None


def install(commit: str) -> Path:
    """Return the commit's `podium` program. It has the commit's locked dependencies, and this interpreter."""
    interpreter = hashlib.sha256(f"{sys.base_prefix} {sys.version}".encode()).hexdigest()[:8]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "podium-bench" / f"{commit}-{interpreter}"
    if not (installed := folder / "installed").exists():
        print(f"Installing commit {commit} in {folder}", file=sys.stderr, flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        uv = Path(sys.executable).with_name("uv")
        # An editable install does not build the console.
        packages = ("--requirement", "requirements.lock", "--editable", ".")
        steps: list[list[str | Path]] = [
            ["git", "-C", ROOT, "archive", "--output", folder / "source.tar", commit],
            ["tar", "-xf", "source.tar"],
            [uv, "venv", "--quiet", "--python", sys.executable, ".venv"],
            [uv, "pip", "install", "--quiet", "--python", ".venv", *packages],
        ]
        for step in steps:
            subprocess.run(step, cwd=folder, check=True)
        installed.touch()
    return folder / ".venv/bin/podium"
