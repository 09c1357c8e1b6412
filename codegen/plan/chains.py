"""The variants of one entry point, in the order in which its launcher tries them."""

from dataclasses import replace

from codegen.analysis.sizes import Sizes
from codegen.plan.problem import Problem
from codegen.plan.schedule import batch_choices, choose
from codegen.plan.settings import Settings, merged
from codegen.plan.variant import Variant, lower
from codegen.spec.model import Tuned
from codegen.spec.tuning import MAX_TUNED_VARIANTS
from codegen.targets import ARCHS, VENDORS, Arch


def plan_chains(problem: Problem, targets: list[Settings], sizes: Sizes) -> dict[str, tuple[Variant, ...]]:
    """By vendor."""
    chains = {(settings.vendor, settings.arch): plan_chain(problem, settings) for settings in targets}
    for (name, arch_name), tuned in problem.kernel.tuned.items():
        if name == problem.instance.name:
            arch = ARCHS[arch_name]
            chains[arch.vendor, arch] = _tuned_chain(problem, arch, tuned, sizes)
    first_by_architecture = sorted(chains, key=lambda target: target[1] is None)
    return {
        vendor.name: tuple(one for target in first_by_architecture if target[0] == vendor for one in chains[target])
        for vendor in VENDORS.values()
    }


def plan_chain(problem: Problem, settings: Settings) -> list[Variant]:
    return _reachable([lower(problem, settings, choice) for choice in choose(problem, settings)])


def plan_batch(problem: Problem, targets: list[Settings]) -> dict[str, tuple[Variant, ...]]:
    """By vendor: the fast variant and the general one. The spec's schedule is for one box."""
    blanks = [settings.blank for settings in targets if settings.arch is None and problem.kernel.batch]
    return {
        one.vendor.name: tuple(lower(problem, one, choice) for choice in batch_choices(problem, one)) for one in blanks
    }


def _reachable(variants: list[Variant]) -> list[Variant]:
    """What follows a fast variant with no condition of its own could never run."""
    last = next(n for n, variant in enumerate(variants) if not variant.conditional)
    return [variant for n, variant in enumerate(variants) if n <= last or not variant.fast]


def _tuned_chain(problem: Problem, arch: Arch, tuned: tuple[Tuned, ...], sizes: Sizes) -> list[Variant]:
    """Where the tuned ones do not apply, as many of the default's do as there is room for."""
    variants = []
    for number, one in enumerate(tuned, 1):
        first = plan_chain(problem, merged(problem.kernel, arch.vendor, arch, sizes, one.schedule))[0]
        reasons = ("a search found it the fastest",)
        variants.append(replace(first, name=f"tuned{number}", max_points=one.max_points, reasons=reasons))
    defaults = [one for one in plan_chain(problem, merged(problem.kernel, arch.vendor, arch, sizes)) if not one.small]
    room = MAX_TUNED_VARIANTS + 1 - len(tuned)
    others = [one for one in defaults[:-2] if all(one.alignments != own.alignments for own in variants)]
    return _reachable([*variants, *others[: max(room - 2, 0)], *defaults[-min(room, 2) :]])
