"""Random stage programs, each as a spec and as NumPy code that runs one whole stage after the other."""

import itertools
from dataclasses import dataclass, field

import numpy as np

HALO = 14  # more than any program reaches
TYPES = {"double": np.float64, "int32_t": np.int32}
READS = ["{0}({1})"] * 6 + ["same({0}({1}))"]
HIDDEN_READS = ["at({0}, {1})", "AT({0}, {1})"]  # these infer no temporary's halo
STORES = (
    ["{0} = {1};"] * 6
    + ["{0} += {1};"] * 2
    + ["SET({0}, {1});", "{{ auto& cell = {0}; cell = {1}; }}", "{{ auto* cell = &{0}; *cell += {1}; }}"]
)
PRELUDE = """prelude = '''
#define SET(cell, value) cell = (value)
#define AT(array, ...) array(__VA_ARGS__)
template <class T> T same(const T& value) { return value; }
template <class A, class... I> auto at(const A& array, I... index) { return array(index...); }
'''"""


@dataclass
class Term:
    """`weight * source(point + offsets)`, or 0 where the guard fails."""

    weight: int
    source: str
    offsets: dict
    guard: str = ""  # "box": only where that point lies in the box; "data": only where `a` is above 2
    component: str = ""
    form: str = READS[0]

    def text(self, loops):
        at = ", ".join(f"{loop} + {self.offsets[loop]}" if self.offsets.get(loop) else loop for loop in loops)
        tests = [f"a({', '.join(loops)}) > 2"] if "data" in self.guard else []
        for loop, by in self.offsets.items() if "box" in self.guard else ():
            tests += [f"{loop} + {by} >= {loop}_begin" if by < 0 else f"{loop} + {by} < {loop}_end"] if by else []
        value = f"{self.weight} * " + self.form.format(self.source, f"{at}, {self.component}" if self.component else at)
        return f"({' && '.join(tests)} ? {value} : 0)" if tests else value

    def value(self, fields, loops, sizes):
        source = fields[self.source + self.component]
        value = self.weight * np.roll(source, [-self.offsets.get(loop, 0) for loop in loops], range(len(loops)))
        for loop, index, size in zip(loops, np.indices(source.shape, sparse=True), sizes, strict=True):
            if "box" in self.guard and (by := self.offsets.get(loop)):
                value = value * (index - HALO + by >= 0 if by < 0 else index - HALO + by < size)
        return value * (fields["a"] > 2) if "data" in self.guard else value


@dataclass
class Store:
    target: str
    terms: list
    sometimes: bool = False  # only where `b` is above 1
    component: str = ""
    form: str = STORES[0]
    counted: bool = False  # whether the reduction counts the points where its value is above 0


@dataclass
class Stage:
    stores: list
    sweep: str = ""
    extend: dict = field(default_factory=dict)


@dataclass
class Program:
    name: str
    loops: str
    type: str
    layout: str
    stages: list
    temps: dict  # the names of their components
    schedule: str = ""
    feeds: bool = False
    indirect: bool = False  # with updates, a reduction, and accesses through references, functions and macros

    @staticmethod
    def draw(rng, name, family, indirect):
        """The family is "horizontal", "columns", "beside" (sweeps read from other columns), "steps" or "mixed"."""
        loops = rng.choice(["ij", "ijk", "ijk"])
        program = Program(name, loops, rng.choice(list(TYPES)), rng.choice(["left", "right"]), [], {})
        program.feeds, program.indirect, along = family == "steps", indirect, rng.choice(loops)
        swept, count = set(), rng.randint(1, 2) if program.feeds else rng.randint(2, 4)
        for number in range(count):
            sweeps = family in ("columns", "beside") and (number == 1 or rng.random() < 0.6)
            sweeps |= family == "mixed" and rng.random() < 0.4
            along = rng.choice(loops) if family == "mixed" and rng.random() < 0.3 else along
            stage = Stage([], rng.choice([along, f"-{along}"]) if sweeps else "")
            last = number == count - 1
            targets = ["x"] if last else [f"t{number}"]
            targets += ["x"] * (indirect and not last and rng.random() < 0.3)
            if family in ("columns", "beside", "mixed"):
                targets += ["y"] * (rng.random() < 0.3) + [name for name in program.temps if rng.random() < 0.15]
            free = [loop for loop in loops if not any(loop in one.sweep for one in program.stages)]
            if last and free and not program.feeds and not sweeps and rng.random() < 0.3:
                stage.extend = {rng.choice(free): [rng.randint(0, 1), rng.randint(0, 2)]}
            for target in targets:
                program._add_stores(rng, stage, target, family, swept, along)
            program.stages.append(stage)
        for store in (store for stage in program.stages for store in stage.stores if indirect):
            store.form, store.counted = rng.choice(STORES), rng.random() < 0.2
            for term in store.terms:
                term.form = rng.choice(READS if term.source in program.temps else READS + HIDDEN_READS)
        return program

    def _add_stores(self, rng, stage, target, family, swept, along):
        fresh = target.startswith("t") and target not in self.temps
        mine = {store.target for store in stage.stores} | {target}
        components = self.temps.get(target, ["0", "1"] if fresh and rng.random() < 0.2 else [""])
        for component in components:
            sources = [*list(self.temps)[-1:], *rng.choices(["a", "b", *self.temps], k=rng.randint(1, 3))]
            sources += ["a"] * self.feeds + ["y"] * (target == "x" and family == "mixed" and not stage.extend)
            sources += [name for name in "xy" if self.indirect and rng.random() < 0.15]
            terms = []
            for source in sources:
                moving = along if family == "columns" and source in self.temps else self.loops
                reach = [-1, 1] if self.feeds else [-2, -1, -1, 1, 1, 2]
                offsets = {loop: rng.choice(reach) for loop in moving if rng.random() < 0.5}
                guard = rng.choice(["", "", "", "box", "data"]) + " box" * (source in swept)
                own = rng.choice(self.temps.get(source, [""]))
                terms.append(Term(rng.choice([-1, 1, 2]), source, offsets, guard, own))
            if stage.sweep:
                behind = {along: rng.choice([1, 1, 2]) * (1 if stage.sweep[0] == "-" else -1)}
                terms.append(Term(rng.choice([-1, 1]), target, behind, rng.choice(["box", "box data"]), component))
            stage.stores.append(Store(target, terms, rng.random() < 0.2, component))
        for term in (term for store in stage.stores for term in store.terms if term.source in mine):
            back = {along: 1 if stage.sweep[:1] == "-" else -1}
            backwards = stage.sweep and term.offsets.keys() == {along} and term.offsets[along] * back[along] > 0
            term.offsets = term.offsets if backwards else {}
        if target.startswith("t"):
            self.temps[target] = components
            read = {term.source for store in stage.stores for term in store.terms}
            swept |= mine & self.temps.keys() if stage.sweep or read & swept else set()

    @property
    def counts(self):
        return any(store.counted for stage in self.stages for store in stage.stores)

    def toml(self):
        axes = f"{self.type}[{','.join(':' * len(self.loops))}]"
        lines = [f"[kernels.{self.name}]", f"loops = {list(self.loops)}", f"layout = '{self.layout}'", self.schedule]
        count = ", count = 'sum int'" * self.counts
        lines += [f"args = {{ a = 'in {axes}', b = 'in {axes}', x = 'out {axes}', y = 'inout {axes}'{count} }}"]
        lines += [f"temps.{name} = '{self.type}{'[2]' * bool(own[1:])}'" for name, own in self.temps.items()]
        lines += ["feeds.x = 'a'"] * self.feeds + [PRELUDE]
        point = ", ".join(self.loops)
        for stage in self.stages:
            lines += [f"[[kernels.{self.name}.stages]]", *[f"sweep = '{stage.sweep}'"] * bool(stage.sweep)]
            lines += [*(f"extend.{loop} = {ends}" for loop, ends in stage.extend.items()), "body = '''"]
            for store in stage.stores:
                value = " + ".join(term.text(self.loops) for term in store.terms)
                at = f"{point}, {store.component}" if store.component else point
                value = f"({value}) % 8" if self.feeds and self.type == "int32_t" else value
                value = f"fmod({value}, 8.0)" if self.feeds and self.type == "double" else value
                lines += [f"count += {value} > 0;"] * store.counted
                lines += [f"if (b({point}) > 1) " * store.sometimes + store.form.format(f"{store.target}({at})", value)]
            lines += ["'''"]
        return "\n".join(lines) + "\n"

    def run(self, arrays, sizes, steps=1):
        """On arrays with a halo of HALO. Returns what they hold afterwards, and the reductions."""
        fields = {name: array.copy() for name, array in arrays.items()} | {"count": 0}
        box = tuple(slice(HALO, HALO + size) for size in sizes)
        if self.feeds:
            fields["x"][box] = fields["a"][box]
        for _ in range(steps):
            fields |= {name + one: np.zeros_like(arrays["a"]) for name, own in self.temps.items() for one in own}
            for stage in self.stages:
                self._run_stage(stage, fields, sizes)
            if self.feeds:
                fields["a"][box] = fields["x"][box]
        return arrays | {name: fields[name] for name in "xy"}, {"count": fields["count"]} if self.counts else None

    def _run_stage(self, stage, fields, sizes):
        ends = [stage.extend.get(loop, [0, 0]) for loop in self.loops]
        inside = np.zeros(fields["a"].shape, bool)
        inside[tuple(slice(HALO - low, HALO + size + high) for (low, high), size in zip(ends, sizes, strict=True))] = 1
        levels = [True]
        if stage.sweep:
            axis = self.loops.index(stage.sweep[-1])
            index = np.indices(inside.shape, sparse=True)[axis]
            levels = [index == HALO + level for level in range(sizes[axis])][:: -1 if stage.sweep[0] == "-" else 1]
        for level, store in itertools.product(levels, stage.stores):
            value = sum(term.value(fields, self.loops, sizes) for term in store.terms)
            value = np.fmod(value, 8) if self.feeds else value
            fields["count"] += store.counted * np.count_nonzero(level & inside & (value > 0))
            value = value + fields[store.target + store.component] if "+=" in store.form else value
            where = level & (inside | (store.target in self.temps)) & ((fields["b"] > 1) | (not store.sometimes))
            np.copyto(fields[store.target + store.component], value, where=where)
