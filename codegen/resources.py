"""Finds the folders that ship with the package."""

from pathlib import Path


def shipped(name: str) -> Path:
    """They lie inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
