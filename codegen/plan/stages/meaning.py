"""Refuses the stages that are certain to have no defined result."""

from collections.abc import Sequence

from codegen.analysis.poly import Poly, Symbol
from codegen.errors import SpecError
from codegen.plan.stages.touches import Part, Read, components, offsets_of
from codegen.plan.stages.zones import enclosing
from codegen.spec.model import Kernel


def check_temporaries(parts: Sequence[Part]) -> None:
    earlier: set[tuple[str, int]] = set()  # the components that may have been written
    for part in parts:
        reads, so_far = {read.access: read for read in part.reads}, set(earlier)
        cells = {
            access: {(access.array, number) for number in components(part.temps[access.array], access)}
            for access in part.accesses
            if access.array in part.temps
        }
        own = {cell for access in cells if access.writes for cell in cells[access]}
        for access in cells:
            temp = part.temps[access.array]
            if temp.components and not set(components(temp, access)) <= set(range(temp.components)):
                raise part.refuse(f"uses a component that '{temp.name}' lacks", f"count its {temp.components} from 0")
            if read := reads.get(access):
                behind = _check_order(part, read, bool(cells[access] & earlier), bool(cells[access] & own))
                if not cells[access] & (own | earlier if behind else so_far):
                    raise part.refuse(f"reads the temporary '{temp.name}' before it is written", "write it first")
            if access.writes:
                offsets = offsets_of(temp.loops, access)
                unproved = access.doubtful or access.array in part.facts.unexplained
                elsewhere = any(offsets.values()) or (len(offsets) < len(temp.loops) and not unproved)
                if elsewhere or set(temp.loops) != set(part.loops):
                    remedy = f"write only {temp.name}({', '.join(temp.loops)}), in a stage over those loops"
                    raise part.refuse(f"writes the temporary '{temp.name}' at another point than its own", remedy)
                so_far |= cells[access]
        earlier |= own


def _check_order(part: Part, read: Read, written_earlier: bool, written_here: bool) -> bool:
    """Whether it may read what an earlier level of its own sweep wrote."""
    name, along = read.temp.name, part.sweep.loop if part.sweep else ""
    if not written_here or not read.moves:
        return False
    if across := next((loop for loop, offset in read.offsets.items() if offset and loop != along), None):
        remedy = f'read it in a later stage, or give this one sweep = "{across}"'
        raise part.refuse(f"writes '{name}' and reads it at other points along '{across}', in no set order", remedy)
    if part.sweep and read.offsets.get(along, 0) * part.sweep.step > 0 and not written_earlier:
        remedy = "read only the levels behind, or turn the sweep around"
        raise part.refuse(f"reads '{name}' ahead of its sweep along '{along}', where it has no value yet", remedy)
    return part.sweep is not None


def check_halos(parts: Sequence[Part]) -> None:
    for number, part in enumerate(parts):
        for read in part.reads:
            name = read.temp.name
            writers = [one for one in parts[: number + bool(part.sweep)] if name in one.written]
            _check_sweep_ends(part, read, [*writers[:1], *(one for one in writers if name in one.overwritten)])
        for writer in parts[: number + 1] if part.widened else ():
            reach, shared = enclosing(part.zones), set(writer.loops) & set(part.loops)
            ends = [(writer.own.along(loop), reach.along(loop)) for loop in shared]
            covered = writer is not part and all(first <= low and high <= last for (first, last), (low, high) in ends)
            for name in sorted(writer.outputs & part.consulted) if not covered else ():
                cause = f"also runs outside its range, for its temporaries, and there reads '{name}'"
                remedy = "pass that value on in a temporary, or widen the writer with 'extend'"
                if writer is part:
                    remedy += "; a reference or a macro counts as a read, so store to it directly"
                raise part.refuse(f"{cause}, which stage {writer.number} writes only inside", remedy)


def _check_sweep_ends(part: Part, read: Read, writers: Sequence[Part]) -> None:
    for loop, offset in read.offsets.items():
        if not writers or not all(writer.sweep and writer.sweep.loop == loop for writer in writers):
            continue
        first, last = enclosing([writer.own for writer in writers]).along(loop)
        zones = (zone.narrowed(region) for zone in part.zones for region in read.access.flow.regions)
        for zone in (zone for zone in zones if zone and not any(bound.loop in ("", loop) for bound in zone.bounds)):
            below = zone.along(loop)[0] + offset < first
            if below or zone.along(loop)[1] + offset > last:
                point = (Poly.of(Symbol("loop", loop)) + offset).spell()
                test = f"{point} >= {loop}_begin" if below else f"{point} < {loop}_end"
                cause = f"reads '{read.temp.name}' beyond the {'begin' if below else 'end'} of its sweep along '{loop}'"
                raise part.refuse(f"{cause}, where it has no value", f"read it only where {test}")


def check_feeds(kernel: Kernel, parts: Sequence[Part]) -> None:
    for output in kernel.feeds:
        writers = [part for part in parts if output in part.written]
        if not writers:
            raise SpecError(kernel.place, f"'{output}' feeds the next step, but is never written", "write it")
        for part in parts:
            away = any(offsets_of(kernel.loops, one) != dict.fromkeys(kernel.loops, 0) for one in part.facts.of(output))
            outside = output in part.consulted and any(a < 0 or b > 0 for a, b in enclosing(part.zones).ends)
            if away or outside or (part in writers and any(map(any, part.stage.extend))):
                remedy = f"keep to {output}({', '.join(kernel.loops)}), with no 'extend'"
                raise part.refuse(f"uses '{output}', which feeds the next step, outside its own point", remedy)
