"""Refuses the settings that a fast variant turns out not to honour."""

import math

from codegen.plan.choice import Choice
from codegen.plan.problem import Problem
from codegen.plan.settings import Settings
from codegen.plan.tiles import MAX_UNROLLED_POINTS, Skew, Tile


def check_honoured(problem: Problem, settings: Settings, choice: Choice, tiles: dict[str, Tile], skew: Skew) -> None:
    widest = max((tile.width * problem.size(name) for name, tile in tiles.items() if tile.width > 1), default=0)
    if settings.vector_bytes and widest != settings.vector_bytes:
        raise settings.refuse("vector_bytes", *_why_no_vectors(problem, choice))
    for key in ("march", "skew"):
        if getattr(choice, key) and math.prod(choice.points.values()) > MAX_UNROLLED_POINTS:
            remedy = f"keep loop_block to {MAX_UNROLLED_POINTS} points"
            raise settings.refuse(key, f"'{key}' needs a tile that is unrolled", remedy)
    _check_march(problem, settings, choice, tiles)
    _check_skew(problem, settings, choice, skew)
    _check_hints(settings, choice, tiles)


def _check_march(problem: Problem, settings: Settings, choice: Choice, tiles: dict[str, Tile]) -> None:
    if (march := choice.march) is None:
        return
    if march.loop == problem.lead:
        cause = f"threads run along '{march.loop}', so none can march along it"
        raise settings.refuse("march", cause, "name another loop, or leave it out")
    if march.length % (step := choice.points[march.loop]):
        raise settings.refuse("march", f"{march.length} points are no multiple of a step of {step}", "round them")
    if settings.prefetch and march.prefetch * step >= march.length:
        cause = f"a march of {march.length} points has no step that is {march.prefetch} ahead"
        raise settings.refuse("prefetch", cause, "lower it, or lengthen the march")
    if settings.prefetch and not any(tile.ahead(choice.points, march) for tile in tiles.values()):
        raise settings.refuse("prefetch", f"no array is proved to be read along '{march.loop}'", "leave it out")


def _check_skew(problem: Problem, settings: Settings, choice: Choice, skew: Skew) -> None:
    for loop, remainder in skew.remainders.items():
        if loop == problem.lead:
            raise settings.refuse("skew", f"rows lie along '{loop}', so its stride is 1", "name the other loops", loop)
        if skew.width == 1:
            cause = f"'skew' aligns vectors, and {problem.instance.name} moves none"
            raise settings.refuse("skew", cause, "leave it out, or allow them in 'vector_bytes' and 'loop_block'")
        if remainder >= skew.width:
            cause = f"a vector of {problem.instance.name} has {skew.width} elements"
            raise settings.refuse("skew", cause, "give smaller remainders", loop)
        if choice.march and choice.march.loop == loop and skew.shift([(loop, choice.points[loop])]):
            cause = f"a step of {choice.points[loop]} points along '{loop}' would change the rows' alignment"
            raise settings.refuse("skew", cause, "lengthen it in 'loop_block', or leave 'march' out", loop)


def _check_hints(settings: Settings, choice: Choice, tiles: dict[str, Tile]) -> None:
    for name in settings.streamed:
        if name not in tiles or name in choice.staging:
            cause = f"a hint is for an array that moves between memory and a register tile, and '{name}' does not"
            raise settings.refuse("cache", cause, "give a thread several points, or leave it out", name)


def _why_no_vectors(problem: Problem, choice: Choice) -> tuple[str, str]:
    start = f"{problem.instance.name} cannot use accesses of {choice.vector_bytes} bytes"
    if not problem.vectorisable:
        cause = f"no array is proved to be contiguous along '{problem.lead}' at constant offsets"
        return f"{start}: {cause}", "leave vector_bytes out"
    if all(problem.size(part.array.name) >= choice.vector_bytes for part in problem.vectorisable):
        return f"{start}: a vector needs two elements or more", "raise vector_bytes, or set it to false"
    return (
        f"{start} with {choice.points[problem.lead]} of a thread's {math.prod(choice.points.values())} points"
        f" along '{problem.lead}'",
        f"let them fill whole vectors of two elements or more, and keep to {MAX_UNROLLED_POINTS} points",
    )
