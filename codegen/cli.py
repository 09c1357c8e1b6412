"""The `codegen` command."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from codegen import output
from codegen.errors import CodegenError
from codegen.pipeline import generate
from codegen.plan.policies import ALIASES, canonical_names, parse
from codegen.render import render_policies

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


@app.command()
def report(
    spec: SpecPath,
    archs: Annotated[
        list[str] | None,
        typer.Option("--arch", metavar="ARCH", help="Repeatable. Default: sm_90 with nvcc, gfx90a with hipcc."),
    ] = None,
    args: Annotated[
        list[str] | None, typer.Option("--arg", metavar="NAME=N", help="An argument that a size depends on.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    fail_on_spill: Annotated[bool, typer.Option("--fail-on-spill", help="Exit with 1 if a variant spills.")] = False,
) -> None:
    """Show each variant's schedule, registers, spills and occupancy. Needs a compiler, but no GPU."""
    from codegen.report import options, rows, tables

    found = rows.report(spec, options.read_archs(archs or []), options.read_scalars(args or []))
    if as_json:
        print(json.dumps({"variants": [dataclasses.asdict(row) for row in found]}, indent=2))
    else:
        tables.print_report(found)
    spilling = [row for row in found if row.spill_bytes]
    if fail_on_spill and spilling:
        faults = (f"{row.kernel} ({row.variant}) spills {row.spill_bytes} bytes on {row.arch}" for row in spilling)
        raise CodegenError("\n".join(f"{spec}: {fault}" for fault in faults))


@app.command()
def policies(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Parts of names, or RAJA's names.")
    ] = None,
) -> None:
    """List the indexing policies, with the index that each computes."""
    chosen = [one for name in names or [""] for one in [one for one in canonical_names() if name in one] or [name]]
    listed = [policy for name in chosen for policy in parse(name)]
    print(render_policies(listed, {} if names else ALIASES), end="")


def main() -> None:
    try:
        app(prog_name="codegen")
    except CodegenError as error:
        sys.exit(str(error))
