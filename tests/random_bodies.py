"""Random bodies with one meaning: each point writes only its own elements, and all arithmetic is exact."""

import random

PRELUDE = """
#define AFTER(x) ((x) + 1)
int64_t before(int64_t x) { return x - 1; }
template <class T> void bump(T& x) { x += 1; }
"""
CX = [0, 1, -1, 2, -2]


class Body:
    """Reads `u`, `w` (one axis fewer), `g` (only inside its bounds) and `at`. Writes `v`, and `c` with components.

    One that `combines` also adds to the reductions `total`, `low` and `r`, and to the atomic array `h`.
    """

    def __init__(self, rng: random.Random, loops: str):
        self.rng, self.loops, self.names = rng, loops, 0
        self.tame = rng.random() < 0.5  # whether it is much like a stencil, which the fastest variants need
        self.wild = 0 if self.tame else rng.choice([0, 0.1, 0.4])  # how often an index is no constant offset
        self.tricks = not self.tame and rng.random() < 0.4  # whether it uses the prelude
        self.pointwise = rng.random() < 0.15  # whether `u` may be `v`
        self.combines, self.scans = rng.random() < 0.4, rng.random() < 0.12
        self.kept = rng.sample(loops, rng.randint(1, len(loops)))  # what the axes of `r` follow
        self.counters, self.shadowed, self.in_loop = [], False, False
        own = [] if self.pointwise else rng.choice([[], [], ["+ 1"], *[["- n"], ["* 2"], ["* -1"]] * (not self.tame)])
        written = [" ".join([loop, *(own if rng.random() < 0.6 else [])]) for loop in loops]
        self.own = ", ".join(written if self.pointwise or rng.random() < 0.9 else written[::-1])
        statements = [self.statement(0) for _ in range(rng.randint(1, 5))]
        statements += [self.contribution() for _ in range(3 * self.combines)]
        start = "double s = scan.exclusive % 5 + scan.inclusive % 3;" if self.scans else "double s = 1;"
        self.text = "\n".join([start, *statements, self.guarded(self.store())])
        self.scanned = self.guarded(f"scan += int({self.read()});")

    def fresh(self):
        self.names += 1
        return f"x{self.names}"

    def index(self, loop):
        rng, other, by = self.rng, self.rng.choice(self.loops), self.rng.choice([0, 0, 0, 1, -1, 1, -1, 2, -3])
        forms = [f"{loop} + {by}"] * 3 + [f"{by} + {loop}", f"{loop} - cx[{rng.randrange(5)}]"]
        forms += [
            form for q in self.counters for form in (f"{loop} + {q}", f"{loop} - {q}", f"{loop} + cx[({q} + 10) % 5]")
        ]
        if rng.random() < self.wild:
            forms = [
                *(f"{loop} + n", f"2 * {loop} + {by}", f"-{loop}", str(by), other, f"{loop} + {other}", f"{loop} / 2"),
                *(f"{loop}_end - 1 - {loop}", f"{loop} - {loop}_begin", f"n * {loop}", f"{loop} + n / 2", f"{loop} % 3"),
                *(f"std::max<int64_t>({loop} - 1, {loop}_begin)", f"at({loop})", f"{loop} + at({other})", f"int({loop}) + 1"),
                *(f"({self.condition(2)} ? {loop} + 1 : {loop})", f"{loop} + ({other} > n)", f"{loop} >> 1"),
                *([f"AFTER({loop})", f"before({loop})"] * 4 * self.tricks),
            ]  # fmt: skip
        return rng.choice(forms)

    def read(self):
        array = self.rng.choice("u" * (20 if self.tame else 5) + "wgv")
        if (array == "u" and self.pointwise) or array == "v":
            return "1" if self.shadowed else f"{array}({self.own})"
        indices = [self.index(loop) for loop in (self.loops[1:] or self.loops if array == "w" else self.loops)]
        access = f"{array}({', '.join(indices)})"
        inside = " && ".join(f"({x}) >= g.begin({n}) && g.end({n}) > ({x})" for n, x in enumerate(indices))
        return f"({inside} ? {access} : 0)" if array == "g" else access

    def condition(self, depth=0):
        rng, loop = self.rng, self.rng.choice(self.loops)
        if depth < 2 and rng.random() < 0.35:
            a, b = self.condition(depth + 1), self.condition(depth + 1)
            return rng.choice([f"({a} && {b})", f"({a} || {b})", f"!({a})", f"({a} and not ({b}))", f"({a}) != ({b})"])
        if depth < 2 and rng.random() < 0.2:
            return f"{self.read()} > 3"
        left = rng.choice(
            [loop] * 5 + [f"{loop} + 1", f"-{loop}", f"2 * {loop}", f"({loop} & 1)", "n", *self.counters * 2]
        )
        right = rng.choice(
            [f"{loop}_begin", f"{loop}_end - 1", f"{loop}_begin + 2", "n", "0", "1", rng.choice(self.loops)]
        )
        return f" {rng.choice(['<', '<=', '>', '>=', '==', '!='])} ".join(rng.sample([left, right], 2))

    def guarded(self, statement):
        return f"if ({self.condition()}) {{ {statement} }}" if self.rng.random() < 0.25 else statement

    def store(self):
        if self.shadowed:
            return "s += 2;"
        value, v, name = "int64_t(s) & 7", f"v({self.own})", self.fresh()
        forms = [f"{v} = {value};"] * 6 + [f"{v} += {value};", f"++{v};", f"s += {v}++;", f"s += ({v} = {value});"]
        forms += [
            f"{{ auto& {name} = {v}; if (s > 9) {name} = 5; }}",
            f"c({self.own}, {self.rng.randrange(3)}) = {value};",
        ]
        forms += [f"for (int {name} = 0; {name} < 3; ++{name}) c({self.own}, {name}) += {name} + ({value});"]
        return self.rng.choice(forms + [f"bump({v});", f"*&{v} = 3;"] * self.tricks)

    def contribution(self):
        value, stray = "int64_t(s) & 7", not self.tame and self.rng.random() < 0.3
        element = ", ".join(self.index(loop) if stray else f"{loop} - 1" for loop in self.kept)
        forms = [f"total += {value};", f"low.minloc({value});", f"h({self.index(self.loops[0])}) += {value};"]
        return self.guarded(self.rng.choice(forms + [f"r({element}) += {value};"] * 2))

    def block(self, depth, **state):
        before = {key: getattr(self, key) for key in state}
        vars(self).update(state)
        text = " ".join(self.statement(depth + 1) for _ in range(self.rng.randint(1, 2)))
        vars(self).update(before)
        return f"{{ {text} }}"

    def statement(self, depth):
        rng, x, loop = self.rng, self.fresh(), self.rng.choice(self.loops)
        kinds = ["sum"] * (40 if self.tame else 6) + ["store", "jump", "either"] + ["combine"] * self.combines
        kinds += ["if", "if", "for", "for", "while", "switch", "lambda", "shadow", "local"] * (depth < 2)
        counted = {"counters": [*self.counters, x], "in_loop": True}
        match rng.choice(kinds):
            case "sum":
                return f"s += {' + '.join(f'{rng.randint(1, 5)} * {self.read()}' for _ in range(rng.randint(1, 4)))};"
            case "store":
                return self.store()
            case "combine":
                return self.contribution()
            case "jump":
                return f"if ({self.condition()}) {rng.choice(['return', *['break', 'continue'] * self.in_loop])};"
            case "either":
                forms = ["{0} ? {1} + 0.0 : {2}", "({0}) && {1}", "({0}) || {2}", "sizeof({1}) > 0"]
                return f"s += {rng.choice(forms).format(self.condition(), self.read(), self.read())};"
            case "if":
                return f"if ({self.condition()}) {self.block(depth)}" + f" else {self.block(depth)}" * (
                    rng.random() < 0.5
                )
            case "for":
                heads = ["X = -1; X <= 1; ++X", "X = 0; X < 3; X += 2", "X = 2; X > 0; --X", "X = 0; X < n; X++"]
                head = rng.choice([*heads, "X = n; X >= -1; X -= 1", "X = 0; X != 2; ++X", "X = 1; X < 1; ++X"])
                return f"for (int {head.replace('X', x)}) {self.block(depth, **counted)}"
            case "while":
                forms = [
                    "int {0} = 0; while (++{0} < 3) {1}",
                    "int {0} = 0; do {1} while (++{0} < n);",
                    "for (int {0} : {{0, 2}}) {1}",
                ]
                return rng.choice(forms).format(x, self.block(depth, **counted))
            case "switch":
                return f"switch ({loop} & 3) {{ case 0: {self.block(depth)} case 1: {self.block(depth)} break; default: s += 1; }}"
            case "lambda":
                inside = self.block(depth, counters=[*self.counters, x], in_loop=False)
                return f"auto f{x} = [&](int {x}) {inside}; f{x}(1); {self.guarded(f'f{x}(-1);')}"
            case "shadow":
                inside = self.block(depth, shadowed=True)
                return f"{{ const int64_t {x} = {loop} + 1; const int64_t {loop} = {x}; {inside} }}"
        start = rng.choice(
            [
                "const int X = 1;",
                "int X = 1; X -= 2;",
                "int X = 0; if (n > 0) X = 2;",
                "int X = 0; int& rX = X; rX = 1;",
            ]
        )
        return f"{start.replace('X', x)} {self.block(depth, counters=[*self.counters, x])}"
