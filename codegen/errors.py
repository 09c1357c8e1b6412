"""The faults that are the user's to fix. Anything else that is raised is a bug."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

_SHOWN = 250  # characters, at each end


@dataclass(frozen=True)
class Place:
    """A line in one of the user's files."""

    file: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def below(self, lines: int) -> Place:
        return Place(self.file, self.line + lines)


class CodegenError(Exception):
    """A fault with a message that stands without a traceback."""


class SpecError(CodegenError):
    """A spec that has no meaning, or that no GPU can honour."""

    def __init__(self, place: Place, cause: str, remedy: str) -> None:
        super().__init__(place, cause, remedy)
        self.place, self.cause, self.remedy = place, cause, remedy

    def __str__(self) -> str:
        return f"{self.place}: {_clipped(self.cause)}; {_clipped(self.remedy)}"


def _clipped(text: str) -> str:
    """A message quotes the user's text, which may be of any length, and is one line."""
    text = text.replace("\n", "\\n")
    return text if len(text) <= 2 * _SHOWN else f"{text[:_SHOWN]} ... {text[-_SHOWN:]}"


class OutputError(CodegenError):
    """An output folder that cannot be written without losing something."""


class BuildError(CodegenError):
    """A missing compiler, or one that refused the generated code."""


class LaunchError(CodegenError):
    """A call that was refused. Nothing was written."""


class StaleTuning(UserWarning):
    """A result in a tuning file that no longer applies, and is left out."""


class HipifyNotice(UserWarning):
    """Code that was converted, but may not mean the same on AMD."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for an unknown word: its nearest match, or else every choice."""
    known = {choice.lower(): choice for choice in choices}
    if near := get_close_matches(word.lower(), known, n=1):
        return f"did you mean '{known[near[0]]}'?"
    return f"use one of {', '.join(known.values())}"
