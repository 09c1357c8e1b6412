"""From a TOML file to a Spec."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from codegen.errors import SpecError
from codegen.spec.code import read_body, read_file, read_prelude, read_template
from codegen.spec.document import Cursor, read_document
from codegen.spec.dtypes import DTYPES, dtype_named
from codegen.spec.instances import MAX_ENTRY_POINTS, instances_of, read_types
from codegen.spec.model import Constant, Kernel, Spec, Transfer
from codegen.spec.names import Namespace, check_identifier, check_library_name
from codegen.spec.ranges import read_ranges
from codegen.spec.reductions import check_reductions, read_scan, read_total
from codegen.spec.schedules import check_names, read_schedules
from codegen.spec.schema import KernelTable, Shared, SpecTable, validate
from codegen.spec.stages import STEPS, check_feeds, check_schedule, read_stages, read_temps
from codegen.spec.structs import read_structs
from codegen.spec.transfers import COMPANIONS, DROP_INS, read_transfer, refuse_transfer_keys
from codegen.spec.values import read_arg, read_constant, read_shared


def read_spec(path: Path) -> Spec:
    data, root = read_document(path)
    table = validate(SpecTable, data, root)
    if table.name is None and not (path.stem.isascii() and path.stem.isidentifier()):
        remedy = 'add a line such as name = "my_kernels" at the top'
        raise SpecError(root.place, f"the file's name {path.stem!r} cannot start a C symbol", remedy)
    name = path.stem if table.name is None else table.name
    check_library_name(name, root["name"].place)

    structs = read_structs(table, root)
    for key in (key for key, struct in structs.items() if struct.header == f"{name}.h"):
        cause = f"the header of '{key}' has the name of the generated one, {name}.h"
        raise SpecError(root["structs"][key].place, cause, "give the library another 'name'")
    constants = _constants(table, root, table.types)
    for key in table.kernels:
        check_identifier(key, "kernel", root["kernels"][key].place)
    loops = (_kernel(key, table, root, path, constants) for key, one in table.kernels.items() if not one.kind)
    kernels = tuple(_within_limit(loops))
    transfers = tuple(read_transfer(key, one.kind, table, root) for key, one in table.kernels.items() if one.kind)
    _check_symbols(name, kernels, transfers, table.structs)
    prelude = read_prelude(table.prelude, root["prelude"], path)
    overrides = None if table.overrides is None else read_file(table.overrides, root["overrides"], path)
    return Spec(name, path.name, table.contract, constants, prelude, kernels, transfers, structs, overrides)


def _within_limit(kernels: Iterable[Kernel]) -> Iterator[Kernel]:
    entry_points = 0
    for kernel in kernels:
        if (entry_points := entry_points + len(kernel.instances)) > MAX_ENTRY_POINTS:
            raise SpecError(kernel.place, f"the spec has over {MAX_ENTRY_POINTS} entry points", "split it")
        yield kernel


def _kernel(name: str, spec: SpecTable, root: Cursor, path: Path, common: tuple[Constant, ...]) -> Kernel:
    table, at = spec.kernels[name], root["kernels"][name]
    if not table.loops:
        raise SpecError(at.place, f"kernels.{name} has no 'loops'", "add it, or a 'kind'")
    layout = table.layout or spec.layout or "left"
    template, stages = read_template(table, at, path), read_stages(table, at, path)
    _check_exclusive(table, at)
    bodies = [stage.body for stage in stages] or [template or read_body(table, at, path, "kernel")]
    types = {**read_types(spec, root), **read_types(table, at)}
    known = {*types, *spec.structs}
    scan = read_scan(table, at, path, known)
    read = (
        read_total(scan, text, at["args"][key].place, known)
        if scan and key == scan.total
        else read_arg(key, text, at["args"][key].place, layout, known)
        for key, text in table.args.items()
    )
    args = tuple(replace(arg, struct=arg.type in spec.structs) for arg in read)
    check_feeds(table, at, args)
    args += (STEPS,) if table.feeds else ()
    temps = read_temps(table, at, stages, layout, types)
    typed = (*args, *(temp.array for temp in temps), *([scan.values] if scan else []))
    constants = _constants(table, at, types)
    shared = tuple(read_shared(key, text, at["shared"][key].place, types) for key, text in table.shared.items())
    if shared and not table.team:
        remedy = 'name its inner loops, as in team = ["threads"]'
        raise SpecError(at["shared"].place, "only a team kernel has shared arrays", remedy)

    # A type of the whole spec multiplies only the kernels that use it.
    words = {word for body in (*bodies, *([scan.body] if scan else [])) for word in re.findall(r"\w+", body.text)}
    used = words | {one.type for one in typed} | {one.type for one in shared}
    used |= {constant.type for constant in (*common, *constants) if constant.name in words}
    types = {key: choices for key, choices in types.items() if key in used or key in table.types}

    schedules = read_schedules(table.schedule, at["schedule"])
    for schedule in schedules.values():
        check_names(schedule, table.loops, table.team or (), args)
        check_schedule(schedule, stages, table.feeds)
    refuse_transfer_keys(table, schedules, at)
    tiles = {loop for schedule in schedules.values() for loop in schedule.settings.tile or ()}
    kernel = Kernel(
        name=name,
        place=at.place,
        loops=tuple(table.loops),
        args=args,
        body=bodies[0],
        layout=layout,
        index=DTYPES[f"{table.index or spec.index or 'int64'}_t"],
        instances=instances_of(name, types, typed, at["types"], len(table.loops)),
        constants=constants,
        prelude=read_prelude(table.prelude, at["prelude"], path),
        schedules=schedules,
        team=tuple(table.team or ()),
        shared=shared,
        tiled=tuple(loop for loop in table.loops if loop in tiles),
        stages=stages,
        temps=temps,
        feeds=table.feeds,
        scan=scan,
        batch=table.batch,
        templated=template is not None,
    )
    kernel = replace(kernel, ranges=read_ranges(table, at["ranges"], kernel))
    if kernel.batch and kernel.tiled:
        raise SpecError(at["batch"].place, "a kernel cannot have both 'batch' and a 'tile'", "leave the tile out")
    check_reductions(kernel, read_structs(spec, root), at)
    _claim_names(kernel, spec, root)
    return kernel


def _check_exclusive(table: KernelTable, at: Cursor) -> None:
    ordered = ("stages", "sweep", "temps", "feeds", "template")
    for key, others in (
        ("ranges", ordered),
        ("scan", (*ordered, "team")),
        ("batch", (*ordered, "team", "scan", "ranges")),
    ):
        for other in others:
            if getattr(table, key) and getattr(table, other):
                raise SpecError(at[key].place, f"a kernel cannot have both '{key}' and '{other}'", "split it in two")


def _claim_names(kernel: Kernel, spec: SpecTable, root: Cursor) -> None:
    table, at, names = spec.kernels[kernel.name], root["kernels"][kernel.name], Namespace()
    for key in spec.constants:
        if key not in table.constants:
            names.claim(key, "constant", root["constants"][key].place)
    for number, loop in enumerate(kernel.loops):
        words: tuple[str, ...] = ("begin", "end", *(("first", "step") if kernel.templated else ()))
        words += ("position", "lanes") if loop in kernel.ranges else ()
        derived = {f"{loop}_{word}": "loop bound" for word in words}
        for key, what in ({loop: "loop"} | derived | dict.fromkeys(kernel.tile_names(loop), "tile variable")).items():
            names.claim(key, what, at["loops"][number].place)
    if kernel.team:
        names.claim("team", "team", at["team"].place)
    for number, loop in enumerate(kernel.team):
        names.claim(loop, "inner loop", at["team"][number].place)
    for key in kernel.type_names:
        names.claim(key, "type", (at if key in table.types else root)["types"][key].place)
    if kernel.scan:
        names.claim("scan", "scan", at["scan"].place)
    for arg in (arg for arg in kernel.args if arg.located):
        names.claim(f"{arg.name}_anywhere", "reduction", at["args"][arg.name].place)
    if kernel.feeds:
        names.claim(STEPS.name, "argument that 'feeds' adds", at["feeds"].place)
    sections = {"constants": "constant", "args": "argument", "shared": "shared array", "temps": "temporary"}
    for section, what in sections.items():
        for key in getattr(table, section):
            names.claim(key, what, at[section][key].place)


def _constants(table: Shared, at: Cursor, type_names: Collection[str]) -> tuple[Constant, ...]:
    return tuple(
        read_constant(key, value, at["constants"][key].place, type_names) for key, value in table.constants.items()
    )


def _check_symbols(
    prefix: str, kernels: tuple[Kernel, ...], transfers: tuple[Transfer, ...], structs: Iterable[str]
) -> None:
    """Every name in the header must mean one thing."""
    taken = {"last_error", "last_variant", "c", "detail", "spec", *(DROP_INS if transfers else ())}
    taken |= {f"sizeof_{dtype_named(name).suffix}" for name in structs}
    every: list[Kernel | Transfer] = [*transfers, *kernels]
    for kernel in every:
        companions = COMPANIONS.get(kernel.kind, ()) if isinstance(kernel, Transfer) else ()
        names = [*(one.name for one in kernel.instances), *(f"{kernel.name}_{word}" for word in companions)]
        if isinstance(kernel, Kernel) and kernel.batch:
            names += [f"{one.name}_{word}" for one in kernel.instances for word in ("plan", "run", "free")]
        for name in dict.fromkeys([kernel.name, *names]):
            symbol = f"{prefix}_{name}"
            if name in taken or name.endswith("_t"):
                cause = f"kernel '{kernel.name}' would be exported as {symbol}, which is taken"
                owner = "a type" if name.endswith("_t") else "another entry point, or a name of the header's own"
                raise SpecError(kernel.place, f"{cause} by {owner}", "choose another name")
            Namespace().claim(symbol.replace("__", "_"), "entry point", kernel.place)
            taken.add(name)
    for kernel in kernels:
        for arg in kernel.args:
            if (arg.name.startswith(f"{prefix}_") and arg.name.endswith("_t")) or arg.name == f"{prefix}_c":
                raise SpecError(kernel.place, f"argument '{arg.name}' is a name of the header's", "choose another")
