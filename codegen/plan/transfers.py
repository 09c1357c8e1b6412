"""The variants of a kernel that only moves data. Its launcher picks among them by the shape of each call."""

from dataclasses import dataclass

from codegen.errors import SpecError
from codegen.spec.model import Transfer
from codegen.targets import ARCHS, USUAL_THREADS, VENDORS, WIDEST_ACCESS_BYTES, Arch

WORDS = tuple(1 << n for n in range(WIDEST_ACCESS_BYTES.bit_length()))
ENGINE_THREADS = 128


@dataclass(frozen=True)
class Mover:
    """One GPU kernel."""

    method: str
    runs_when: str
    word: int = 0  # bytes
    threads: int = USUAL_THREADS

    @property
    def name(self) -> str:
        return f"{self.method}{self.word or ''}"


@dataclass(frozen=True)
class EngineChoice:
    """An engine, and the architectures that have it but whose own schedules decide for or against it."""

    name: str
    by_default: bool
    exceptions: tuple[str, ...]


@dataclass(frozen=True)
class TransferPlan:
    transfer: Transfer
    movers: tuple[Mover, ...]
    engines: tuple[EngineChoice, ...]

    def movers_on(self, arch: Arch) -> list[Mover]:
        unused = {one.name for one in self.engines} - {_engine_on(self.transfer, arch)}
        return [mover for mover in self.movers if mover.method not in unused]


_WORDS = tuple(Mover("words", f"every address, pitch and width is a multiple of {n}", n) for n in WORDS)
_CHUNKS = Mover("chunks", "long rows are misaligned, so their ends are peeled and the rest moves 16 bytes at a time")
_TILES = tuple(Mover("tiles", f"the contiguous axis changes, and elements are words of {n}", n) for n in WORDS)
_VECTORS = tuple(
    Mover("vectors", f"the contiguous axis changes, and rows of {n}-byte elements are aligned", n) for n in WORDS[:3]
)
_MOVERS = {
    "copy3d": (*_WORDS, _CHUNKS),
    "fill3d": (*_WORDS, _CHUNKS),
    "permute": (*_WORDS, _CHUNKS, *_TILES, *_VECTORS),
    "copy_batch": (Mover("batch", "a plan is run"),),
    "reduce_copy": (
        Mover("vector", "the destinations are aligned alike"),
        Mover("elements", "the destinations are misaligned against each other"),
    ),
}


def plan_transfer(transfer: Transfer) -> TransferPlan:
    for target, table in transfer.schedules.items():
        archs = [arch for arch in ARCHS.values() if target in ("", arch.name, arch.vendor.name)]
        wanted = table.settings.engine
        if wanted not in (None, "vector", *(arch.engine for arch in archs)):
            owners = ", ".join(arch.name for arch in ARCHS.values() if arch.engine == wanted)
            title = VENDORS[target].title if target in VENDORS else target
            raise SpecError(table.at["engine"].place, f"{title} has no engine '{wanted}'", f"it is for {owners}")
    engines = []
    for name in dict.fromkeys(filter(None, (_engine_on(transfer, arch) for arch in ARCHS.values()))):
        archs = [arch for arch in ARCHS.values() if arch.engine == name]
        by_default = _wanted(transfer, "", archs[0].vendor.name) == name
        exceptions = tuple(arch.name for arch in archs if (_engine_on(transfer, arch) == name) != by_default)
        engines.append(EngineChoice(name, by_default, exceptions))
    when = "the device has that engine, and all arrays are aligned alike"
    movers = (*(Mover(one.name, when, threads=ENGINE_THREADS) for one in engines), *_MOVERS[transfer.kind])
    return TransferPlan(transfer, movers, tuple(engines))


def _wanted(transfer: Transfer, *targets: str) -> str | None:
    """A later target overrides an earlier one."""
    given = [transfer.schedules[target].settings.engine for target in targets if target in transfer.schedules]
    return next(filter(None, reversed(given)), None)


def _engine_on(transfer: Transfer, arch: Arch) -> str | None:
    return arch.engine if _wanted(transfer, "", arch.vendor.name, arch.name) == arch.engine else None
