"""Exact integer expressions over the numbers that a launcher knows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

INDEX_BITS = 48  # the launcher refuses a box or a view that reaches further
_CHECK_BITS = 118  # it adds terms in 128 bits
_MAX_TERMS = 16


class Symbol(NamedTuple):
    """`begin` and `end` are a loop's, `view_*` an array axis's, and `inner` is a local loop's counter.

    An `opaque` one differs between teams or threads in a way that the launcher does not know. `tile` is the
    longest tile of a loop, and a `quotient` is `dividend` over `axis`.
    """

    kind: Literal["loop", "inner", "opaque", "begin", "end", "view_begin", "view_end", "scalar", "tile", "quotient"]
    name: str
    axis: int = 0
    bits: int = INDEX_BITS
    dividend: tuple[Poly, ...] = ()

    @property
    def varies(self) -> bool:
        return self.kind in ("loop", "inner", "opaque")


Monomial = tuple[Symbol, ...]


@dataclass(frozen=True, order=True)
class Poly:
    terms: tuple[tuple[Monomial, int], ...] = ()  # sorted, and none is zero

    @staticmethod
    def of(value: int | Symbol) -> Poly:
        if isinstance(value, Symbol):
            return Poly((((value,), 1),))
        return Poly((((), value),) if value else ())

    @staticmethod
    def _sum(terms: Iterable[tuple[Monomial, int]]) -> Poly:
        total: Counter[Monomial] = Counter()
        for monomial, factor in terms:
            total[monomial] += factor
        return Poly(tuple(sorted(term for term in total.items() if term[1])))

    def __add__(self, other: Poly | int) -> Poly:
        return Poly._sum(self.terms + (Poly.of(other) if isinstance(other, int) else other).terms)

    def __neg__(self) -> Poly:
        return Poly(tuple((monomial, -factor) for monomial, factor in self.terms))

    def __sub__(self, other: Poly | int) -> Poly:
        return self + -other

    def __mul__(self, other: Poly) -> Poly:
        return Poly._sum((tuple(sorted(a + b)), x * y) for a, x in self.terms for b, y in other.terms)

    @property
    def constant(self) -> int | None:
        """The value, if it depends on nothing."""
        if not self.terms:
            return 0
        return self.terms[0][1] if len(self.terms) == 1 and not self.terms[0][0] else None

    @property
    def checkable(self) -> bool:
        """Linear in what varies, and safe from overflow in the launcher."""
        return len(self.terms) <= _MAX_TERMS and all(
            sum(symbol.varies for symbol in monomial) <= 1
            and factor.bit_length() <= 62
            and factor.bit_length() + sum(symbol.bits for symbol in monomial) <= _CHECK_BITS
            for monomial, factor in self.terms
        )

    def quotient(self, divisor: int) -> Poly:
        """Rounded toward zero, as in C++."""
        bits = max(factor.bit_length() + sum(symbol.bits for symbol in monomial) for monomial, factor in self.terms)
        return Poly.of(Symbol("quotient", "", divisor, bits + len(self.terms).bit_length(), (self,)))

    @property
    def symbols(self) -> set[Symbol]:
        own = {symbol for monomial, _ in self.terms for symbol in monomial}
        return {inner for one in own for inner in (one.dividend[0].symbols if one.dividend else [one])}

    @property
    def names(self) -> set[str]:
        return {symbol.name for symbol in self.symbols}

    def evaluate(self, values: dict[str, int]) -> int:
        def value(one: Symbol) -> int:
            return int(Fraction(one.dividend[0].evaluate(values), one.axis)) if one.dividend else values[one.name]

        return sum(factor * math.prod(map(value, monomial)) for monomial, factor in self.terms)

    def spell(self, name: Callable[[Symbol], str] = lambda symbol: symbol.name) -> str:
        """As infix arithmetic, with the constant last."""
        text = ""
        for monomial, factor in sorted(self.terms, key=lambda term: (not term[0], term[1] < 0)):
            number = [str(abs(factor))] if abs(factor) != 1 or not monomial else []
            sign = (" - " if text else "-") if factor < 0 else " + " if text else ""
            symbols = [f"(({s.dividend[0].spell(name)}) / {s.axis})" if s.dividend else name(s) for s in monomial]
            text += sign + " * ".join([*number, *symbols])
        return text or "0"

    def split(self) -> tuple[dict[Symbol, Poly], Poly]:
        """The coefficient of each symbol that varies, and the rest."""
        steps: dict[Symbol, Poly] = {}
        rest = []
        for monomial, factor in self.terms:
            if varying := next((symbol for symbol in monomial if symbol.varies), None):
                others = tuple(symbol for symbol in monomial if symbol != varying)
                steps[varying] = steps.get(varying, Poly()) + Poly(((others, factor),))
            else:
                rest.append((monomial, factor))
        return steps, Poly(tuple(rest))


def tile_size(loop: str) -> Poly:
    """The points in one tile, of which a loop's last may have fewer."""
    return Poly.of(Symbol("opaque", f"{loop}.size"))


def tile_measured_by(length: Poly) -> str | None:
    """The loop whose `tile_size` this is."""
    loops = (symbol.name.removesuffix(".size") for symbol in length.split()[0])
    return next((loop for loop in loops if tile_size(loop) == length), None)
