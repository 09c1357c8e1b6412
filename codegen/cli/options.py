"""The arguments and options that several commands share."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from codegen import output
from codegen.errors import CodegenError
from codegen.pipeline import Revision
lazy from codegen.hipify import bodies, conversion, tool, toolkit

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="The TOML spec.")]
Folder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder of generated files.")]
Kernels = Annotated[list[str] | None, typer.Option("--kernel", metavar="NAME", help="Repeatable. Default: all.")]
Sizes = Annotated[
    list[str] | None, typer.Option("--size", metavar="SIZE", help="Repeatable: 256, 512x512x80, 1GiB or 300MiB,odd.")
]
Scalars = Annotated[list[str] | None, typer.Option("--arg", metavar="NAME=VALUE", help="A scalar argument.")]
Inputs = Annotated[
    list[str] | None, typer.Option("--input", metavar="NAME=FILE.npy", help="An array that is not random.")
]
OneArch = Annotated[str | None, typer.Option("--arch", metavar="ARCH", help="Default: that of the first GPU.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite edited and foreign files.")]


class HipRoute(StrEnum):
    TEMPLATES = "templates"
    HIPIFY = "hipify"


HIPIFY_PANEL = "hipify-clang"
HipFrom = Annotated[
    HipRoute | None,
    typer.Option(
        case_sensitive=False,
        help="hipify converts CUDA's names in the spec's code. Default: as the folder was emitted.",
        rich_help_panel=HIPIFY_PANEL,
    ),
]
HipifyClang = Annotated[
    str | None, typer.Option(metavar="PROGRAM", help="Default: on PATH, or ROCm's.", rich_help_panel=HIPIFY_PANEL)
]
Allowed = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Repeatable: a name that your HIP has as it is.", rich_help_panel=HIPIFY_PANEL),
]


def revision(
    route: HipRoute | None, program: str | None, allowed: list[str] | None, folder: Path | None = None
) -> Revision | None:
    if not (route == HipRoute.HIPIFY if route else folder and output.was_converted(folder)):
        if program or allowed:
            raise CodegenError("--hipify-clang and --allow are for --hip-from hipify; add that, or leave them out")
        return None
    found = tool.Tool(tool.find_program(program), toolkit.find_toolkit(None))
    return partial(bodies.convert_bodies, conversion.Converter(found, allowed=allowed or ()))
