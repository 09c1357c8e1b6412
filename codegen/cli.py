"""The `codegen` command."""

import dataclasses
import json
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from codegen import output
from codegen.errors import CodegenError
from codegen.pipeline import generate, read_tuned
from codegen.plan.policies import ALIASES, canonical_names, parse
from codegen.render import render_text
from codegen.spec.reader import read_spec
from codegen.spec.tuning import read_results, tuning_path

app = typer.Typer(
    help="Turns loops described in TOML into CUDA and HIP source.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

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
    as_json: AsJson = False,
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
    print(render_text("policies.txt.j2", policies=listed, aliases={} if names else ALIASES), end="")


@app.command()
def bench(
    spec: SpecPath,
    kernels: Kernels = None,
    sizes: Sizes = None,
    args: Scalars = None,
    inputs: Inputs = None,
    arch: OneArch = None,
    as_json: AsJson = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the share of the roof by size.")] = None,
) -> None:
    """Time each kernel against this GPU's memory roof."""
    from codegen.measure import commands, device, request
    from codegen.measure.bench import SIZES
    from codegen.report.options import read_arch

    read = read_tuned(spec)
    jobs = request.read_jobs(read, kernels or [], sizes or SIZES, args or [], inputs or [])
    commands.run_bench(read, spec, jobs, device.find_device("bench", read_arch(arch) if arch else None), as_json, plot)


@app.command()
def tune(
    spec: SpecPath,
    kernels: Kernels = None,
    sizes: Sizes = None,
    args: Scalars = None,
    inputs: Inputs = None,
    arch: OneArch = None,
    budget: Annotated[float, typer.Option(min=1, max=86400, metavar="SECONDS", help="For each entry point.")] = 45,
    picture: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Default: beside the spec.")] = None,
    export: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the search out, to run elsewhere.")] = None,
    read: Annotated[Path | None, typer.Option(metavar="FILE", help="Take an exported search's results.tsv.")] = None,
) -> None:
    """Search for faster schedules, and keep the best beside the spec."""
    from codegen.measure import commands, device, request, search
    from codegen.report.options import read_arch

    untuned, picture = read_spec(spec), picture or tuning_path(spec).with_suffix(".png")
    read_results(spec)  # a file that cannot be added to stops the search before it starts
    if read and (export or kernels or sizes or args or inputs or arch):
        raise CodegenError("--read takes a search that has run; of the other options, give only --picture")
    if read:
        return commands.read_back(untuned, spec, read, picture)
    jobs = request.read_jobs(untuned, kernels or [], sizes or search.SIZES, args or [], inputs or [])
    if export and not arch:
        raise CodegenError("an exported search is for one architecture; name it with --arch")
    if export and arch:
        search.export(commands.searchable(untuned, jobs, read_arch(arch)), export)
        return print(f"run `make -j` in {export} on the GPU's machine, then `codegen tune --read` its results.tsv")
    gpu = device.find_device("tune", read_arch(arch) if arch else None)
    return commands.run_tune(commands.searchable(untuned, jobs, gpu.arch), spec, gpu, budget, picture)


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    try:
        app(prog_name="codegen")
    except CodegenError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename or 'codegen'}: {error.strerror or error}")
