"""Indexing policies: which of the hardware's indices count a loop, how they cover it, and what that is called."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Literal, cast

from codegen.errors import CodegenError, suggest

Unit = Literal["thread", "block"]
Mapping = Literal["direct", "direct_unchecked", "loop"]

AXES = "xyz"
LANE_BITS = 0x3F  # of the widest warp
_MAPPINGS = ("direct", "direct_unchecked", "loop", "syncable_direct", "syncable_loop")
_UNITS: dict[str, tuple[Unit, ...]] = {"thread": ("thread",), "block": ("block",), "global": ("thread", "block")}
_NAME = re.compile(
    r"(?:(?P<flatten>flatten_)?(?P<scope>thread|block|global)_(?:size_)?(?P<axes>[xyz]{1,3})"
    rf"|(?P<other>lane|block_warp|global_warp|lane_masked|thread_masked))_(?P<mapping>{'|'.join(_MAPPINGS)})"
)

# RAJA's other names. AXES and MAPPING stand for the same on both sides.
ALIASES = {
    **dict.fromkeys(("seq_exec", "simd_exec", "loop_exec"), "seq"),
    "warp_MAPPING": "lane_MAPPING",
    "warp_masked_MAPPING": "lane_masked_MAPPING",
    "global_thread_AXES": "global_AXES_direct",
    "flatten_block_threads_AXES_MAPPING": "flatten_thread_AXES_MAPPING",
    "block_AXES_nested_MAPPING": "block_AXES_MAPPING",
    "exec": "global_size_x_direct",
    **dict.fromkeys(("exec_grid", "exec_occ_calc", "exec_occ_max", "exec_with_reduce"), "global_size_x_loop"),
}


class UnknownPolicy(CodegenError):
    """Its arguments are the cause and the remedy."""

    def __str__(self) -> str:
        return "; ".join(self.args)


@dataclass(frozen=True)
class Part:
    """A digit of an index: a thread's or a block's number along one axis, or a field of a thread's along x."""

    unit: Unit
    axis: str
    field: Literal["all", "lane", "warp"] = "all"
    mask: int = 0  # of the bits that it takes, if not all
    count: int | None = None  # where the policy's name gives it
    folded: bool = False  # blocks past the grid's limit go to further launches

    @property
    def slot(self) -> str:
        return f"{self.unit}_{self.axis}"

    @property
    def counted(self) -> bool:
        """Whether `block` or `grid` says how many values it takes."""
        return self.field != "lane" and not self.mask

    @property
    def shift(self) -> int:
        return (self.mask & -self.mask).bit_length() - 1

    @property
    def values(self) -> int:
        """Of a masked one."""
        return 1 << self.mask.bit_count()

    def overlaps(self, other: Part) -> bool:
        mine, theirs = (p.mask or {"all": -1, "lane": LANE_BITS, "warp": ~LANE_BITS}[p.field] for p in (self, other))
        return self.slot == other.slot and mine & theirs != 0


@dataclass(frozen=True)
class Policy:
    name: str
    parts: tuple[Part, ...]  # the fastest first; none for `seq`
    mapping: Mapping = "loop"
    syncable: bool = False  # threads that have no work take every trip too

    @property
    def folded(self) -> bool:
        return any(part.folded for part in self.parts)

    def of(self, unit: Unit) -> list[Part]:
        return [part for part in self.parts if part.unit == unit]

    def overlaps(self, other: Policy) -> bool:
        return any(mine.overlaps(theirs) for mine in self.parts for theirs in other.parts)


SEQ = Policy("seq", ())
_LANE, _WARP = Part("thread", "x", "lane"), Part("thread", "x", "warp")
_OTHERS = {
    "lane": (_LANE,),
    "block_warp": (_WARP,),
    "global_warp": (_WARP, Part("block", "x")),
    "lane_masked": (_LANE,),
    "thread_masked": (Part("thread", "x"),),
}


def canonical_names() -> Iterator[str]:
    yield "seq"
    indexers = [f"{scope}_{axis}" for scope in _UNITS for axis in AXES]
    orders = ["".join(axes) for count in (2, 3) for axes in permutations(AXES, count)]
    for indexer in (*indexers, *_OTHERS, *(f"flatten_{scope}_{axes}" for scope in _UNITS for axes in orders)):
        for mapping in _MAPPINGS:
            yield f"{indexer}_{mapping}{'<3, 2>' if 'masked' in indexer else ''}"


def parse(given: str) -> tuple[Policy, ...]:
    """One policy, or one for each of the loops that share a name such as thread_xy_loop."""
    spelt = re.sub(r"\s|raja::|\b(cuda|hip)_", "", given.lower())
    name, _, rest = re.sub(r"bitmask<(.*?)>", r"\1", spelt).partition("<")
    arguments = rest.removesuffix(">").split(",") if rest else []
    if re.match(r"exec.*_(explicit|base|fraction|custom)", name):
        remedy = "use exec<N>, exec_grid<N, G> or exec_occ_calc<N>, and give blocks for each SM in 'launch_bounds'"
        raise UnknownPolicy(f"the policy {given!r} takes more than block and grid sizes", remedy)
    if name.startswith("exec"):  # every call is asynchronous
        name, arguments = name.removesuffix("_async"), [word for word in arguments if word not in ("true", "false")]
    if not all(re.fullmatch("[0-9]{1,9}", word) for word in arguments) or ("<" in spelt) != spelt.endswith(">"):
        raise UnknownPolicy(f"cannot read the sizes in the policy {given!r}", "give numbers, as in <128>")
    name = _without_alias(name)
    if name == "seq" and not arguments:
        return (SEQ,)
    match = _NAME.fullmatch(name)
    if not match or len(set(match["axes"] or "")) < len(match["axes"] or ""):
        near = suggest(name, (known.partition("<")[0] for known in canonical_names()))
        remedy = near if near.endswith("?") else "`codegen policies` lists them"
        raise UnknownPolicy(f"unknown policy {given!r}", remedy)
    numbers = [int(word) for word in arguments]
    indexers = _along_axes(given, match, numbers) if match["axes"] else {match["other"]: _other(given, match, numbers)}
    mapping = match["mapping"]
    sizes = f"<{', '.join(arguments)}>" if "masked" in name else ""
    kind, syncable = cast(Mapping, mapping.removeprefix("syncable_")), mapping.startswith("syncable")
    return tuple(Policy(f"{key}_{mapping}{sizes}", parts, kind, syncable) for key, parts in indexers.items())


def _without_alias(name: str) -> str:
    for alias, meaning in ALIASES.items():
        pattern = alias.replace("AXES", "(?P<AXES>[xyz]+)").replace("MAPPING", f"(?P<MAPPING>{'|'.join(_MAPPINGS)})")
        if match := re.fullmatch(pattern, name):
            return match.expand(re.sub("[A-Z]+", r"\\g<\g<0>>", meaning))
    return name


def _along_axes(given: str, match: re.Match[str], numbers: list[int]) -> dict[str, tuple[Part, ...]]:
    scope, axes = match["scope"], match["axes"]
    places = [(unit, axis) for unit in _UNITS[scope] for axis in axes]  # RAJA's order: block sizes, then grid sizes
    if len(numbers) > len(places):
        raise UnknownPolicy(f"the policy {given!r} has too many sizes", f"give at most {len(places)}")
    counts = dict(zip(places, numbers, strict=False))  # RAJA's 0 leaves one open
    parts = {a: tuple(Part(u, a, count=counts.get((u, a)) or None) for u in _UNITS[scope]) for a in axes}
    if match["flatten"] and len(axes) > 1:
        return {f"flatten_{scope}_{axes}": sum(parts.values(), ())}
    return {f"{scope}_{axis}": parts[axis] for axis in axes}


def _other(given: str, match: re.Match[str], numbers: list[int]) -> tuple[Part, ...]:
    parts = _OTHERS[match["other"]]
    if "masked" not in match["other"]:
        if numbers:
            raise UnknownPolicy(f"the policy {given!r} takes no sizes", "give them in 'block' and 'grid'")
        return parts
    if len(numbers) != 2 or not numbers[0] or sum(numbers) > 10:
        remedy = "give its width and shift, as in <3, 2>, within a thread number's 10 bits"
        raise UnknownPolicy(f"the policy {given!r} has no valid mask", remedy)
    width, shift = numbers
    return (replace(parts[0], mask=(1 << width) - 1 << shift),)
