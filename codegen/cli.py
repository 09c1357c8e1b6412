"""The `codegen` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from codegen import output
from codegen.errors import CodegenError
from codegen.pipeline import generate

app = typer.Typer(
    help="Turns loops described in TOML into CUDA and HIP source.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="The TOML spec.")]
Folder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder of generated files.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"codegen {version('gpu-codegen')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def emit(
    spec: SpecPath,
    folder: Folder,
    force: Annotated[bool, typer.Option("--force", help="Overwrite edited and foreign files.")] = False,
) -> None:
    """Write the header, the CUDA and HIP source, the build files and a self-test."""
    library, files = generate(spec)
    written = output.write(folder, library.spec.name, files, force=force)
    print(f"{folder}: wrote {', '.join(written)}" if written else f"{folder}: up to date")


@app.command()
def check(spec: SpecPath, folder: Folder) -> None:
    """Exit with 1 and a diff if the folder is stale or was edited."""
    library, files = generate(spec)
    if reports := output.differences(folder, library.spec.name, files):
        print("".join(reports), end="")
        raise typer.Exit(1)
    print(f"{folder}: up to date")


def main() -> None:
    try:
        app(prog_name="codegen")
    except CodegenError as error:
        sys.exit(str(error))
