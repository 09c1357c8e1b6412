"""The whole way from a spec to the text of its files."""

from pathlib import Path

from codegen.output import stamp
from codegen.plan.library import Library, plan_library
from codegen.render import render
from codegen.spec.reader import read_spec


def generate(spec_path: Path) -> tuple[Library, dict[str, str]]:
    library = plan_library(read_spec(spec_path))
    return library, stamp(library.spec, render(library))
