"""Runs a timing program."""

import os
import subprocess
from pathlib import Path

from filelock import FileLock

from codegen.errors import CodegenError
from codegen.runtime.build import cache_folder


def run_program(command: list[str], folder: Path, entry: str, timeout: float | None = None) -> str:
    """Returns what it prints. Programs take turns, since two at once would spoil each other's times."""
    visible = [os.environ.get(f"{vendor}_VISIBLE_DEVICES") for vendor in ("CUDA", "HIP")]
    with FileLock(cache_folder("timing", visible).with_suffix(".lock")):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=timeout)
    if done.returncode != 0:
        raise CodegenError(f"timing {entry} failed: {done.stderr.strip() or 'it crashed'}")
    return done.stdout
