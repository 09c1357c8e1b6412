"""The project's own structs, as the types of arguments."""

import re

from codegen.errors import SpecError
from codegen.spec.document import Cursor
from codegen.spec.dtypes import find_dtype
from codegen.spec.names import Namespace, check_identifier
from codegen.spec.schema import SpecTable, StructTable

_HEADER = re.compile(r"[^\x00-\x1f\"'\\?]+")  # what C leaves undefined between the quotes of an #include is left out


def read_structs(table: SpecTable, root: Cursor) -> dict[str, StructTable]:
    structs = {name: StructTable(header=one) if isinstance(one, str) else one for name, one in table.structs.items()}
    spellings = Namespace()
    for name, struct in structs.items():
        place, header = root["structs"][name].place, struct.header
        for part in name.split("::"):
            check_identifier(part, "struct", place)
        if find_dtype(name) or any(name in one.types for one in (table, *table.kernels.values())):
            raise SpecError(place, f"struct '{name}' is already a type", "write it with its namespace")
        spellings.claim(name.replace("::", "_"), "struct", place)
        if not _HEADER.fullmatch(header) or "//" in header or "/*" in header:
            raise SpecError(place, f"{header!r} cannot stand in an #include", 'give a path such as "sim/particle.h"')
    return structs
