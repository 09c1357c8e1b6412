"""`codegen schema`: a spec's keys as JSON Schema, so that an editor can complete and explain them."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from codegen.spec.schema import OVERRIDES, SpecTable

_MEANINGS = {
    "max_threads": "The most threads in a block. Default: those of the block.",
    "min_blocks_per_sm": "CUDA's second bound: blocks that must fit on a multiprocessor.",
    "min_waves_per_eu": "HIP's second bound: waves that must fit on an execution unit.",
    "block": 'Threads in a block: by loop, in all, or "auto".',
    "grid": "Blocks in the grid, by loop, for a policy.",
    "tile": "Points in a tile, by loop.",
    "policy": "By loop, a policy, or a pair for its tiles and their points.",
    "loop_block": "Consecutive points for each thread, by loop.",
    "launch_bounds": "A table, or false for no attribute.",
    "vector_bytes": "The width of accesses: 2, 4, 8, 16 or false.",
    "block_order": "The loops in the order in which blocks advance, the fastest first.",
    "panel": "By loop, the points in a strip that stays in the cache.",
    "skew": "By loop, the elements that its stride leaves over of a vector.",
    "march": "By loop, the steps that a thread walks with its inputs in registers.",
    "prefetch": "The steps of a march that load ahead.",
    "staging": "Arrays that a block first copies to shared memory.",
    "cache": "By array, whether the caches should keep it.",
    "fusion": "How temporaries reach neighbouring points, or false for a launch for each stage.",
    "steps_per_pass": "The time steps that one pass over memory takes.",
    "engine": "What moves a reduce_copy's data.",
    "layout": "Which index is contiguous: left is the first, and the default.",
    "index": "The type of the loop variables. Default: int64.",
    "types": "By name, a list of types. Each choice is an entry point.",
    "constants": "Compile-time numbers and tables.",
    "prelude": "C++ functions, types and #include lines for bodies.",
    "kind": "A way to move data, instead of loops and a body.",
    "op": "How a reduce_copy combines its sources. Default: sum.",
    "loops": "The index names. The caller gives each a range.",
    "args": 'In call order, such as "double", or "in float[:,:]".',
    "team": "The inner loops that a block's threads share.",
    "shared": 'A team\'s arrays in shared memory, such as "float[33, 32]".',
    "body": "C++17 statements, run once for each point.",
    "body_file": "A file of the body, relative to the spec.",
    "sweep": 'A loop that runs in order: "k" rising, "-k" falling.',
    "temps": 'Values that stages pass on, one for each point, such as "double" or "float[2]".',
    "stages": "Bodies that run one after the other, fused where they can be.",
    "extend": "By loop, the points that a stage adds before and after the box.",
    "feeds": "By output, the input that it becomes in the next time step.",
    "ranges": "By loop, what it runs over instead of every index: a step, a list, or ragged offsets.",
    "step": "The distance between indices: a number, or the name of an integer argument.",
    "list": "An array of the indices. The box gives positions in it.",
    "count": "A scalar in device memory: the list ends there.",
    "offsets": "An array of where each row begins, and the last one ends.",
    "of": 'For offsets, the loop over the rows. For a scan, its operation and type, such as "sum int32_t".',
    "scan": "A first body, whose values the kernel's own body gets the prefixes of.",
    "total": "A scalar 'out' argument, for all the values together.",
    "batch": "true adds a plan that runs many boxes in one launch.",
    "combine": "The name of a C++ function that makes one struct of two, for a reduction or a scan.",
    "identity": "A C++ value of the struct that 'combine' leaves the other one unchanged by.",
    "schedule": "How the box is laid over the GPU. The default is fast.",
    "name": "The prefix of every file and symbol. Default: the file's stem.",
    "contract": "false forbids fused multiply-add, for the same bits everywhere.",
    "structs": "By name, the header of a struct that arguments may have as their type.",
    "header": "The header that defines the struct.",
    "example": "A C++ value of the struct, for the self-test, bench and tune.",
    "overrides": "A Jinja file that replaces named blocks of the generated code.",
    "template": "Instead of a body: a Jinja file of a whole kernel, written by hand.",
    "kernels": "The kernels, by name.",
    **{target: f"Overrides for {target}." for target in OVERRIDES},
}


class _ForToml(GenerateJsonSchema):
    """TOML has no null, and a key needs no title besides its name."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if key != "default" or value not in (None, [], {})}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = SpecTable.model_json_schema(schema_generator=_ForToml)
    for table in (schema, *schema["$defs"].values()):
        table.pop("description", None)  # a docstring, which is not written for users
        for key, shape in table["properties"].items():
            shape["description"] = _MEANINGS[key]
    return {"$schema": _ForToml.schema_dialect, **schema, "title": "A codegen spec"}
