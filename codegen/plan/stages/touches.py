"""What one stage does to arrays and temporaries, whatever the others do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from codegen.analysis.access import Access, BodyFacts
from codegen.analysis.body import Surroundings, analyse, strangers
from codegen.analysis.guesses import guess_accesses, lent_once, only_stored
from codegen.analysis.source import Source
from codegen.analysis.syntax import parts, text
from codegen.errors import SpecError
from codegen.plan.bodies import Body, plan_body
from codegen.plan.stages.zones import Offsets, Zone
from codegen.spec.model import Kernel, Stage, Sweep, Temporary
from codegen.spec.stages import STEPS, words_of

MAX_OFFSET = 1 << 16


class Unfusable(Exception):
    """Says why some stages cannot share a launch."""


@dataclass(frozen=True)
class Read:
    """Of a temporary's value that the stage has not just written itself."""

    temp: Temporary
    access: Access
    offsets: Offsets  # along those of its loops that it is read along at a constant one

    @property
    def fixed(self) -> bool:
        return len(self.offsets) == len(self.temp.loops)

    @property
    def moves(self) -> bool:
        return not self.fixed or any(self.offsets.values())


@dataclass(frozen=True, eq=False)
class Part:
    """A stage that has been analysed."""

    number: int  # from 1
    stage: Stage
    body: Body
    facts: BodyFacts
    accesses: tuple[Access, ...]  # guessed ones too
    temps: dict[str, Temporary]  # that it names
    consulted: frozenset[str]  # the arrays that a value may come out of
    reduced: frozenset[str]  # the kernel's reductions, whose updates have no order
    zones: tuple[Zone, ...] = ()  # on which it runs, with its own

    @property
    def loops(self) -> tuple[str, ...]:
        return self.stage.loops

    @property
    def sweep(self) -> Sweep | None:
        return self.stage.sweep

    @property
    def own(self) -> Zone:
        return Zone(self.loops, self.stage.extend)

    @property
    def widened(self) -> bool:
        return self.zones != (self.own,)

    @cached_property
    def written(self) -> frozenset[str]:
        return frozenset(access.array for access in self.accesses if access.writes)

    @property
    def outputs(self) -> frozenset[str]:
        return self.written - self.temps.keys()

    @cached_property
    def overwritten(self) -> frozenset[str]:
        """The temporaries of which it is sure to write every component."""
        sure = [access for access in self.accesses if access.writes and access.flow.everywhere]
        return frozenset(
            name
            for name, temp in self.temps.items()
            if {n for one in sure if one.array == name for n in components(temp, one, surely=True)}
            >= set(range(temp.components or 1))
        )

    @property
    def defined(self) -> frozenset[str]:
        """Those that it overwrites before it can read what they held."""
        return self.overwritten - {read.temp.name for read in self.reads if not read.moves}

    @cached_property
    def reads(self) -> tuple[Read, ...]:
        found, written = [], set[tuple[str, int]]()
        for access in self.accesses:
            if temp := self.temps.get(access.array):
                read = Read(temp, access, offsets_of(temp.loops, access))
                if access.reads and (read.moves or {(temp.name, n) for n in components(temp, access)} - written):
                    found.append(read)
                if access.writes and access.flow.everywhere:
                    written |= {(temp.name, n) for n in components(temp, access, surely=True)}
        return tuple(found)

    def refuse(self, cause: str, remedy: str) -> SpecError:
        return SpecError(self.stage.body.place, f"stage {self.number} {cause}", remedy)


def offsets_of(loops: tuple[str, ...], access: Access) -> Offsets:
    """For an array whose first axes belong to these loops."""
    found = {}
    for loop, index in zip(loops, access.indices, strict=False):
        if index and index.follows == loop and index.offsets and index.first == index.last:
            found[loop] = index.offsets[0]
    return {loop: offset for loop, offset in found.items() if abs(offset) <= MAX_OFFSET}


def components(temp: Temporary, access: Access, *, surely: bool = False) -> range:
    """Those that an access may touch, or is sure to."""
    if not temp.components:
        return range(1)
    index = access.indices[-1]
    if index and not index.steps and index.offsets:
        return range(max(index.offsets[0], -1), min(index.offsets[1], temp.components) + 1)
    return range(0 if surely else temp.components)


def plan_part(kernel: Kernel, number: int, source: Source, around: Surroundings) -> Part:
    stage, context = kernel.stages[number - 1], [*around.preludes, source]
    expands = any(one.macros.keys() & source.words for one in around.preludes)
    words = words_of(stage).union(*(one.macro_words for one in around.preludes if expands))
    temps = {temp.name: temp for temp in kernel.temps if temp.name in words}
    args = (*(arg for arg in kernel.args if arg is not STEPS), *(temp.array for temp in temps.values()))
    whole = replace(kernel, args=args, body=stage.body)
    facts = analyse(whole, source, around, stage)
    own = replace(whole, args=tuple(arg for arg in args if arg.name in facts.mentioned))
    named = [array for array in own.arrays if array.name in facts.unexplained & words]
    guessed = guess_accesses(whole, source, around, stage, named)
    accesses = _settled([*facts.accesses, *guessed], temps, kernel.stages[:number])
    reduced = frozenset(array.name for array in kernel.reductions)
    for node in source.all("field_expression"):
        if (name := text(parts(node)[0])) in {*temps, *kernel.feeds} - source.declared:
            what = f"the temporary '{name}'" if name in temps else f"'{name}', which feeds the next step,"
            raise SpecError(source.place_of(node), f"{what} has no range to ask for", "use the loops' ends")
    body = plan_body(f"{kernel.name}_stage{number}", own, facts, stage.loops)
    return Part(
        number=number,
        stage=stage,
        body=_guarded(body, own, context) if kernel.stages[1:] or kernel.feeds else body,
        facts=replace(facts, accesses=tuple(accesses[: len(facts.accesses)])),
        accesses=tuple(_in_halves(accesses)),
        temps=temps,
        consulted=_consulted(kernel, number, context, accesses) - reduced,
        reduced=reduced,
    )


def _guarded(body: Body, kernel: Kernel, context: list[Source]) -> Body:
    """Headers are not read, so the compiler must see to it that their macros name no array whose order matters."""
    suspects = {}
    for node in strangers(context[-1], context, {one.name for one in body.parameters}):
        called = node.next_named_sibling
        count = len(parts(called)) if called and called.type == "argument_list" else None
        suspects[text(node) if count is None else f"{text(node)}({', '.join('_' * count)})"] = text(node)
    seen = frozenset[str]().union(*(source.macro_words for source in context))
    guarded = tuple(array.name for array in kernel.arrays if array.writable and array.name not in seen)
    return replace(body, suspects=tuple((name, use) for use, name in suspects.items() if guarded), guarded=guarded)


def _consulted(kernel: Kernel, number: int, context: list[Source], accesses: list[Access]) -> frozenset[str]:
    """An output that no earlier stage names has no value yet, so a function that is lent an element only fills it."""
    outputs = {arg.name for arg in kernel.args if arg.intent == "out"}
    new = outputs.difference(*map(words_of, kernel.stages[: number - 1]))
    filled = {name for name in new if lent_once(context, name)}
    read = {one.array for one in accesses if one.reads and not (one.doubtful and one.array in filled)}
    return frozenset(name for name in read if not only_stored(context, name))


def _settled(accesses: list[Access], temps: dict[str, Temporary], stages: Sequence[Stage]) -> list[Access]:
    """The last of `stages` has these accesses. A reference only reads if a write through it would race."""
    stage, shared = stages[-1], set()
    for name, temp in temps.items():
        offsets = (offsets_of(temp.loops, one).items() for one in accesses if one.array == name)
        beside = any(by and not (stage.sweep and stage.sweep.loop == loop) for own in offsets for loop, by in own)
        if any(name in words_of(one) for one in stages[:-1]) and (beside or stage.loops != temp.loops):
            shared.add(name)

    def only_reads(access: Access) -> bool:
        temp = temps.get(access.array)
        return bool(temp and access.doubtful and (temp.name in shared or any(offsets_of(temp.loops, access).values())))

    return [replace(one, writes=False) if only_reads(one) else one for one in accesses]


def _in_halves(accesses: list[Access]) -> list[Access]:
    """A reference may be written through before it is read."""
    return [half for one in accesses for half in [replace(one, reads=False)] * (one.doubtful and one.writes) + [one]]
