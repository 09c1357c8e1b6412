"""Reads a size that a spec gives as arithmetic, such as "n + 1"."""

from contextlib import suppress

from codegen.analysis.body import Surroundings
from codegen.analysis.poly import Poly
from codegen.analysis.source import Source
from codegen.analysis.statements import Statements
from codegen.analysis.syntax import Unproved, field, parts, text
from codegen.analysis.values import Value, of_scalar
from codegen.errors import Place, SpecError, suggest
from codegen.spec.model import Code, Kernel


class Sizes:
    def __init__(self, kernel: Kernel, surroundings: Surroundings) -> None:
        scalars: dict[str, Value] = {}
        for arg in kernel.args:
            dtypes = [instance.dtypes[arg.name] for instance in kernel.instances]
            if not arg.in_memory and all(dtype.kind in ("signed", "unsigned") for dtype in dtypes):
                scalars[arg.name] = of_scalar(arg.name, dtypes)
        self._scope = surroundings.scope.new_child(scalars)

    def read(self, given: int | str, place: Place) -> Poly:
        size = Poly.of(given) if isinstance(given, int) else self._evaluate(given, place)
        if size.constant is not None and not 0 < size.constant < 2**31:
            raise SpecError(place, f"the size {given!r} is {size.constant}", "give one from 1 to 2^31 - 1")
        return size

    def _evaluate(self, given: str, place: Place) -> Poly:
        source = Source.of_body(Code(f"return {given};", place, ""))
        known = [name for name, value in self._scope.items() if isinstance(value, Poly | tuple)]
        for name in map(text, source.all("identifier")[1:]):  # the first names the function around it
            if name and name not in known and not source.all("call_expression"):
                remedy = suggest(name, known) if known else "add it to 'args' or 'constants'"
                raise SpecError(place, f"the size {given!r} names '{name}', which is no integer scalar", remedy)
        with suppress(Unproved, RecursionError):
            if not source.root.has_error and ";" not in given and given.strip():
                expression = parts(parts(field(parts(source.root)[0], "body"))[0])[0]
                if isinstance(size := Statements(source, self._scope, [source]).value(expression), Poly):
                    return size
        raise SpecError(
            place, f"cannot work out the size {given!r}", "use numbers, names, +, -, *, and / by a constant"
        )
