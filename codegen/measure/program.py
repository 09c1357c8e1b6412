"""Runs a timing program."""

import subprocess
from pathlib import Path

from codegen.errors import CodegenError


def run_program(command: list[str], folder: Path, entry: str, timeout: float | None = None) -> str:
    """Returns what it prints."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=timeout)
    if done.returncode != 0:
        raise CodegenError(f"timing {entry} failed: {done.stderr.strip() or 'it crashed'}")
    return done.stdout
