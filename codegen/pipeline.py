"""The whole way from a spec to the text of its files."""

import warnings
from collections.abc import Callable
from pathlib import Path

from codegen.errors import StaleTuning
from codegen.output import stamp
from codegen.plan.library import Library, plan_library
from codegen.render import render
from codegen.spec.model import Spec
from codegen.spec.reader import read_spec
from codegen.spec.tuning import with_tuning

Revision = Callable[[Path, Library, dict[str, str]], dict[str, str]]  # of the files, before they get their checksums


def read_tuned(spec_path: Path) -> Spec:
    spec, notices = with_tuning(read_spec(spec_path), spec_path)
    for notice in notices:
        warnings.warn(notice, StaleTuning, stacklevel=4)
    return spec


def generate(spec_path: Path, revise: Revision | None = None) -> tuple[Library, dict[str, str]]:
    library = plan_library(read_tuned(spec_path))
    files = render(library)
    return library, stamp(library.spec, revise(spec_path, library, files) if revise else files)
