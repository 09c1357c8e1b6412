"""A kernel's `types`, and the entry points that they give."""

import math
from itertools import product

from codegen.errors import SpecError
from codegen.spec.document import Cursor
from codegen.spec.dtypes import DType, dtype_named, located
from codegen.spec.model import Arg, Instance
from codegen.spec.schema import Shared
from codegen.spec.values import read_dtype

MAX_INSTANCES = 256
MAX_ENTRY_POINTS = 10_000  # of a spec


def read_types(table: Shared, at: Cursor) -> dict[str, list[DType]]:
    types = {}
    for key, choices in table.types.items():
        place = at["types"][key].place
        types[key] = [read_dtype(choice, place) for choice in choices]
        if len(set(types[key])) < len(choices):
            raise SpecError(place, f"type {key!r} lists one type twice", "list each once")
    return types


def instances_of(
    name: str, types: dict[str, list[DType]], args: tuple[Arg, ...], at: Cursor, loops: int = 0
) -> tuple[Instance, ...]:
    if math.prod(map(len, types.values())) > MAX_INSTANCES:
        raise SpecError(at.place, f"'types' gives over {MAX_INSTANCES} entry points", "list fewer")
    instances = []
    for choice in product(*types.values()):
        chosen = dict(zip(types, choice, strict=True))
        dtypes = {arg.name: chosen.get(arg.type) or dtype_named(arg.type) for arg in args}
        dtypes |= {arg.name: located(dtypes[arg.name], loops) for arg in args if arg.located}
        instances.append(Instance("_".join([name, *(dtype.suffix for dtype in choice)]), chosen, dtypes))
    return tuple(instances)
