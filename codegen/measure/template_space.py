"""The schedules that a search may try for a kernel that is written by hand, as a template."""

from codegen.measure.space import Candidate, Space

_SHAPES = ((32, 8), (32, 4), (64, 4), (32, 16), (128, 2), (16, 16), (64, 2), (32, 32), (128, 1), (256, 1), (512, 1))


class TemplateSpace(Space):
    """A template takes its block as a parameter, so the spec's is only where a search starts."""

    @property
    def closed(self) -> str | None:
        return None if self.defaults else "it has no arrays"

    def tiles(self) -> list[Candidate]:
        loops = [loop for loop in self.order if loop in self.given["block"]]
        shapes = _SHAPES if loops[1:] else [(along * across,) for along, across in _SHAPES]
        return [{"block": self.given["block"] | dict(zip(loops, shape, strict=False))} for shape in shapes]

    def neighbours(self, candidate: Candidate) -> list[Candidate]:
        bounds = [one for one in self._residencies(candidate) if "launch_bounds" in one]
        return [changed for one in bounds if (changed := self._changed(candidate, one)) != candidate]
