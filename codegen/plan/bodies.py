"""A body as a device function."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from codegen.analysis.access import BodyFacts
from codegen.spec.model import Code, Kernel, TileFact

type _Kind = Literal[
    "loop", "begin", "end", "lanes", "array", "pointed", "scalar", "team", "inner", "shared", "context", "scan"
]


@dataclass(frozen=True)
class Parameter:
    """A `pointed` scalar lies in device memory, and a loop has its ends and its tile's facts."""

    name: str
    kind: _Kind | TileFact
    type: str = ""
    loop: str = ""
    alias: str = ""  # its name, where the body's own is a variable that is made from it

    @property
    def generic(self) -> bool:
        """Whether its type is a template parameter of the body."""
        return self.kind in ("array", "team", "inner", "shared", "scan")


@dataclass(frozen=True)
class Body:
    name: str
    parameters: tuple[Parameter, ...]
    used: frozenset[str] = frozenset()
    code: Code | None = None  # None for one that only calls stages
    suspects: tuple[tuple[str, str], ...] = ()  # each name that may be a header's macro, and a use of it
    guarded: tuple[str, ...] = ()  # the arrays that those must not name

    @property
    def loops(self) -> list[str]:
        return [one.name for one in self.parameters if one.kind == "loop"]


def plan_body(name: str, kernel: Kernel, facts: BodyFacts, loops: Sequence[str]) -> Body:
    index = kernel.index.name
    parameters = [Parameter(x, "loop", index, alias=f"{x}_position" if x in kernel.ranges else "") for x in loops]
    if kernel.templated:
        parameters = [Parameter(f"{loop}_{word}", "context", "int64_t") for loop in loops for word in ("first", "step")]
    for loop in kernel.loops:
        known = [Parameter(f"{loop}_begin", "begin", index, loop), Parameter(f"{loop}_end", "end", index, loop)]
        for word, fact in kernel.tile_names(loop).items():
            known.append(Parameter(word, fact, index if fact == "tile" else "int", loop))
        known += [Parameter(f"{loop}_lanes", "lanes", "int", loop)] if loop == kernel.ragged else []
        parameters += [fact for fact in known if fact.name in facts.mentioned or loop in kernel.ranges]
    for arg in kernel.args:
        kind: _Kind = "array" if arg.rank or arg.combined else "pointed" if arg.intent else "scalar"
        parameters.append(Parameter(arg.name, kind, arg.type, alias=f"{arg.name}_anywhere" if arg.located else ""))
    parameters += [Parameter("scan", "scan")] if kernel.scan else []
    if kernel.team:
        parameters += [Parameter("team", "team"), *(Parameter(inner, "inner") for inner in kernel.team)]
    parameters += [Parameter(array.name, "shared", array.type) for array in kernel.shared]
    return Body(name, tuple(parameters), facts.used, kernel.body)
