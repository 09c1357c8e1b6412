"""The `codegen` command."""

import dataclasses
import json
import os
import shlex
import signal
import sys
import warnings
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, cast
lazy from importlib.metadata import version

import typer

from codegen import output, starters
from codegen.cli.options import (
    HIPIFY_PANEL,
    Allowed,
    AsJson,
    Folder,
    Force,
    HipFrom,
    HipifyClang,
    Inputs,
    Kernels,
    OneArch,
    Scalars,
    Sizes,
    SpecPath,
    revision,
)
from codegen.errors import CodegenError
from codegen.pipeline import generate, read_tuned
from codegen.plan.policies import ALIASES, canonical_names, parse
from codegen.render import render_text
from codegen.spec.inputs import input_files
from codegen.spec.reader import read_spec
from codegen.spec.tuning import read_results, tuning_path
lazy from codegen.hipify import conversion, sources, tool, toolkit
lazy from codegen.measure import commands, device, request, search
lazy from codegen.measure.bench import SIZES
lazy from codegen.report import rows, tables
lazy from codegen.report.options import read_arch, read_archs, read_scalars
lazy from codegen.spec.editors import json_schema

app = typer.Typer(
    help="Turns loops described in TOML into CUDA and HIP source.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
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
def new(
    spec: Annotated[Path | None, typer.Argument(metavar="[SPEC]", help="The file to write.")] = None,
    example: Annotated[
        str | None, typer.Option("--from", metavar="EXAMPLE", help="Default: heat.", autocompletion=starters.examples)
    ] = None,
) -> None:
    """Start a spec from an example. With no arguments, list the examples."""
    if spec is None and example is None:
        return print(*(f"{name:12}{summary}" for name, summary in starters.examples().items()), sep="\n")
    written = starters.start(example or "heat", spec)
    return print(f"wrote {written}; edit it, then run: {shlex.join(['codegen', 'emit', str(written), '-o'])} DIR")


@app.command()
def schema() -> None:
    """Print the JSON Schema of a spec, for editors."""
    print(json.dumps(json_schema(), indent=2))


@app.command()
def emit(
    spec: SpecPath,
    folder: Folder,
    force: Force = False,
    hip_from: HipFrom = None,
    hipify_clang: HipifyClang = None,
    allow: Allowed = None,
) -> None:
    """Write the header, the CUDA and HIP source, a Fortran module, the build files and a self-test."""
    library, files = generate(spec, revision(hip_from, hipify_clang, allow, folder))
    written = output.write(folder, library.spec.name, files, force=force)
    print(f"{folder}: wrote {', '.join(written)}" if written else f"{folder}: up to date")


@app.command()
def check(
    spec: SpecPath,
    folder: Folder,
    hip_from: HipFrom = None,
    hipify_clang: HipifyClang = None,
    allow: Allowed = None,
) -> None:
    """Exit with 1 and a diff if the folder is stale or was edited."""
    library, files = generate(spec, revision(hip_from, hipify_clang, allow, folder))
    if reports := output.differences(folder, library.spec.name, files):
        print("".join(reports), end="")
        raise typer.Exit(1)
    print(f"{folder}: up to date")


@app.command("inputs")
def list_inputs(spec: SpecPath) -> None:
    """List the files that `emit` reads, for a build system. The tuning file is listed even if there is none yet."""
    paths = [os.fsencode(path) for path in input_files(spec)]  # as the file system has them, in any locale
    if any(b"\n" in path for path in paths):
        raise CodegenError(f"{spec}: a path with a line break in it cannot be listed; rename the file")
    sys.stdout.buffer.writelines(path + b"\n" for path in paths)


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
    hip_from: HipFrom = None,
    hipify_clang: HipifyClang = None,
    allow: Allowed = None,
) -> None:
    """Show each variant's schedule, registers, spills and occupancy. Needs a compiler, but no GPU."""
    revise = revision(hip_from, hipify_clang, allow)
    found = rows.report(spec, read_archs(archs or []), read_scalars(args or []), revise)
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


@app.command()
def hipify(
    inputs: Annotated[list[Path], typer.Argument(metavar="FILE", help="CUDA files, or folders of them.")],
    folder: Folder,
    includes: Annotated[list[Path] | None, typer.Option("-I", metavar="DIR", help="A folder of headers.")] = None,
    defines: Annotated[list[str] | None, typer.Option("-D", metavar="NAME[=VALUE]", help="A macro.")] = None,
    force: Force = False,
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Default: one for each CPU.")] = None,
    timeout: Annotated[
        float | None, typer.Option(min=0.1, max=86400, metavar="SECONDS", help="For each file. Default: 120.")
    ] = None,
    hipify_clang: HipifyClang = None,
    allow: Allowed = None,
    cuda_path: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: CUDA_PATH, or nvcc's.", rich_help_panel=HIPIFY_PANEL)
    ] = None,
    clang_resource_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="If it cannot find its own.", rich_help_panel=HIPIFY_PANEL)
    ] = None,
) -> None:
    """Convert your own CUDA files to HIP, with ROCm's hipify-clang."""
    planned = sources.plan_outputs(inputs, folder)
    found = tool.Tool(
        tool.find_program(hipify_clang), toolkit.find_toolkit(cuda_path), clang_resource_dir, timeout or tool.SECONDS
    )
    flags = [f"-I{headers.absolute()}" for headers in includes or ()] + [f"-D{define}" for define in defines or ()]
    flags += [f"-idirafter{given.absolute()}" for given in inputs if given.is_dir()]
    converter, failed = conversion.Converter(found, flags, allow or ()), 0
    for done in sources.convert_files(converter, planned, folder, jobs or os.cpu_count() or 1, force=force):
        failed += done.text is None
        sys.stderr.writelines(f"{message}\n" for message in (*done.faults, *done.notices))
    print(f"{folder}: converted {len(planned) - failed} of {len(planned)} files")
    raise typer.Exit(1 if failed else 0)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cancelled build tidies up, as on Ctrl-C
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")  # a path or an edited file may be any bytes
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    try:
        app(prog_name="codegen")
    except CodegenError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename or 'codegen'}: {error.strerror or error}")
