"""`--hip-from hipify`: converts a spec's own code, and leaves the rest of the HIP source as planned.

A whole `.cu` would not do: it has NVIDIA's schedules, warp width and meaning of launch bounds.
"""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from codegen.errors import BuildError, HipifyNotice, Place
from codegen.hipify.conversion import Converter
from codegen.output import CONVERTED
from codegen.plan.library import Library
from codegen.runtime.build import include_folder
from codegen.spec.model import Code


def convert_bodies(converter: Converter, spec_path: Path, library: Library, files: dict[str, str]) -> dict[str, str]:
    """The tool sees the whole CUDA source, so that the bodies' templates are instantiated."""
    name = library.spec.name
    places = _users_lines(library, files[f"{name}.cu"])
    cuda = re.sub(r"^#line .*", "", files[f"{name}.cu"], flags=re.MULTILINE)  # so that it counts lines as `places` does
    with TemporaryDirectory() as folder:
        (Path(folder) / f"{name}.h").write_text(files[f"{name}.h"], encoding="utf-8")
        flags = [f"-iquote{folder}", f"-D{name.upper()}_NO_CONTRACT"]
        flags += [f"-I{headers}" for headers in [include_folder(library, spec_path)] if headers]
        done = replace(converter, flags=flags).convert(cuda, str(spec_path), places.get)
    for notice in done.notices:
        warnings.warn(notice, HipifyNotice, stacklevel=1)
    if done.text is None:
        raise BuildError("\n".join(done.faults))
    converted, hip = done.text.split("\n"), files[f"{name}.hip"].split("\n")
    for source, target in zip(places, _users_lines(library, files[f"{name}.hip"]), strict=True):
        hip[target - 1] = converted[source - 1]
    return files | {f"{name}.hip": "\n".join(hip) + CONVERTED}


def _users_lines(library: Library, source: str) -> dict[int, Place]:
    """Where each line of a rendered source that the user wrote comes from, in order."""
    preludes = [code for code in (library.spec.prelude, *(one.prelude for one in library.spec.kernels)) if code]
    pasted = [library.prelude and library.prelude.code]
    for plan in library.kernels:  # a template knows its vendor
        pasted += [plan.prelude and plan.prelude.code, *([] if plan.kernel.templated else plan.kernel.bodies)]
    pieces = [("", text, _origin(text, preludes)) for text in library.includes]
    pieces += [(f'#line {code.place.line} ".*"\n', code.text.rstrip(), code.place) for code in pasted if code]
    places: dict[int, Place] = {}
    position, line = 0, 1
    for lead, text, place in pieces:
        found = re.compile(f"^{lead}({re.escape(text)})$", re.MULTILINE).search(source, position)
        assert found
        line += source.count("\n", position, found.start(1))
        position = found.start(1)
        places |= {line + below: place.below(below) for below in range(text.count("\n") + 1)}
    return places


def _origin(include: str, preludes: list[Code]) -> Place:
    code = next(one for one in preludes if include in one.text)
    return code.place.below(code.text.partition(include)[0].count("\n"))
