"""Replaces files so that, whenever it is stopped, each is whole: the old one or the new."""

import os
import secrets
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_DRAFT = ".codegen-"
_DRAFT_DIGITS = 16
_ABANDONED_SECONDS = 60  # a younger draft may be that of a run beside this one


def replace_files(texts: Mapping[Path, str]) -> None:
    """Touches none until all can be written. A file keeps its permissions, and a link still leads to it."""
    drafts: dict[Path, Path] = {}
    try:
        for path, text in texts.items():
            target = Path(os.path.realpath(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = drafts[target] = target.with_name(_DRAFT + secrets.token_hex(_DRAFT_DIGITS // 2))
            draft.write_text(text, encoding="utf-8", errors="surrogateescape", newline="\n")
            if target.exists():
                shutil.copymode(target, draft)
        for target, draft in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


def remove_abandoned_drafts(folder: Path) -> None:
    """Those of a run that was killed outright."""
    for draft in folder.glob(_DRAFT + "[0-9a-f]" * _DRAFT_DIGITS):
        with suppress(FileNotFoundError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                draft.unlink()
