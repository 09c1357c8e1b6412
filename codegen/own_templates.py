"""Renders a user's templates, in Jinja's sandbox. They get plain values, so that the plan stays free to change."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from codegen.errors import SpecError, suggest
from codegen.plan.kernels import Entry
from codegen.plan.library import Library
from codegen.plan.mapping import Mapping
from codegen.plan.variant import Variant
from codegen.spec.model import Code
from codegen.targets import Vendor

BLOCKS = ("notice", "includes", "entry_point", "kernel_attributes", "launch", "makefile", "cmake")
MAX_RENDERED = 4 << 20  # characters
_IMPORTS = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)


class OwnTemplates:
    def __init__(self, library: Library) -> None:
        self._spec, self._overrides = library.spec, library.spec.overrides
        if self._overrides:
            _check_blocks(self._overrides)

    def block(self, name: str, default: str = "", **values: Any) -> str:
        """The user's block of that name, in which `super()` is the default."""
        if not self._overrides or name not in (template := _compiled(self._overrides)).blocks:
            return default
        context = template.new_context({"name": self._spec.name, **values})
        context.blocks[name].append(lambda _: iter([default]))
        text = _text(self._overrides, template.blocks[name](context)).strip("\n")
        inline = name in ("kernel_attributes", "launch")
        return text if inline or not text else f"{text}\n"

    def kernel(self, entry: Entry, variant: Variant, vendor: Vendor) -> Code:
        kernel, nest = entry.problem.kernel, variant.nest
        assert isinstance(nest, Mapping)
        values = {
            "name": self._spec.name,
            "kernel": entry.instance.name,
            "vendor": vendor.name,
            "types": {name: dtype.name for name, dtype in entry.instance.types.items()},
            "constants": {one.name: one.value for one in (*self._spec.constants, *kernel.constants)},
            "loops": entry.order,
            "policy": {share.loop: share.policy.name for share in nest.shares},
            "block": {loop: variant.block.get(loop, 1) for loop in kernel.loops},
            "threads": nest.threads,
            "launch_bounds": {"max_threads": variant.bounds.builds[-1], "min_resident": variant.bounds.residency},
            "contiguous": variant.fast,
        }
        text = _text(kernel.body, _compiled(kernel.body).generate(values))
        return Code(text, kernel.body.place, kernel.body.label)


@cache
def _environment() -> ImmutableSandboxedEnvironment:
    return ImmutableSandboxedEnvironment(undefined=StrictUndefined)


@cache
def _parsed(code: Code) -> nodes.Template:
    with _blamed_on(code):
        tree = _environment().parse(code.text)
    for node in tree.find_all(_IMPORTS):
        raise SpecError(code.place.below(node.lineno - 1), "a template cannot read other files", "put their text in it")
    return tree


@cache
def _compiled(code: Code) -> Template:
    tree = _parsed(code)
    with _blamed_on(code):
        return _environment().from_string(tree)


def _check_blocks(code: Code) -> None:
    for node in _parsed(code).body:
        place = code.place.below(node.lineno - 1)
        if isinstance(node, nodes.Block) and node.name not in BLOCKS:
            raise SpecError(place, f"there is no block '{node.name}'", suggest(node.name, BLOCKS))
        blank = isinstance(node, nodes.Output) and all(
            isinstance(part, nodes.TemplateData) and not part.data.strip() for part in node.nodes
        )
        if not blank and not isinstance(node, nodes.Block):
            raise SpecError(place, "this stands outside any block", "move it into one, or into a {# comment #}")


def _text(code: Code, pieces: Iterable[str]) -> str:
    kept, length = [], 0
    with _blamed_on(code):
        for piece in pieces:
            if (length := length + len(piece)) > MAX_RENDERED:
                raise OverflowError(f"it gives over {MAX_RENDERED >> 20} MiB of text")
            kept.append(piece)
    return "".join(kept)


@contextmanager
def _blamed_on(code: Code) -> Iterator[None]:
    """Whatever a template's own expressions raise is its author's to mend."""
    try:
        yield
    except Exception as error:
        line = error.lineno if isinstance(error, TemplateSyntaxError) else _line_of(error)
        cause = error.message if isinstance(error, TemplateSyntaxError) else error
        raise SpecError(code.place.below(line - 1), f"the template fails: {cause}", "correct it there") from None


def _line_of(error: Exception) -> int:
    """Jinja has put its own line numbers into the traceback of a whole template, but not into that of a block."""
    line = 1
    for frame, number in traceback.walk_tb(error.__traceback__):
        if template := frame.f_globals.get("__jinja_template__"):
            line = template.get_corresponding_lineno(number)
        elif frame.f_code.co_filename == "<template>":
            line = number
    return line
