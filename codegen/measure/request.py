"""What to time: entry points, sizes, scalars and input arrays, as the timing program takes them."""

import hashlib
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from codegen.errors import CodegenError, suggest
from codegen.spec.dtypes import DType
from codegen.spec.model import Arg, Instance, Kernel, Spec, Transfer

_UNITS = {"b": 0, "kib": 10, "mib": 20, "gib": 30}
_MAX_POINTS = 2**36


@dataclass(frozen=True)
class Job:
    """One entry point, and the words and files that describe its inputs."""

    kernel: Kernel | Transfer
    instance: Instance
    words: tuple[str, ...]
    files: dict[str, bytes]

    def write_files(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (folder / name).write_bytes(content)


def read_jobs(spec: Spec, kernels: list[str], sizes: list[str], args: list[str], inputs: list[str]) -> list[Job]:
    entries: list[tuple[Kernel | Transfer, Instance]] = [*spec.entries().values()]
    entries += [(transfer, one) for transfer in spec.transfers for one in transfer.instances]
    names = dict.fromkeys(name for kernel, one in entries for name in (kernel.name, one.name))
    for name in set(kernels) - names.keys():
        raise CodegenError(f"{spec.file_name} has no kernel '{name}'; {suggest(name, names)}")
    chosen = [(kernel, one) for kernel, one in entries if not kernels or {kernel.name, one.name} & set(kernels)]
    opaque = [kernel for kernel, _ in chosen if isinstance(kernel, Kernel) and not spec.can_fill(kernel)]
    if opaque and (kernels or len(opaque) == len(chosen)):
        cause = f"'{opaque[0].name}' takes an array of structs, or a struct with no 'example' in the spec"
        raise CodegenError(f"{cause}; add one, or time it in your program")
    chosen = [(kernel, one) for kernel, one in chosen if kernel not in opaque]
    every_arg = [arg for kernel, _ in chosen if isinstance(kernel, Kernel) for arg in kernel.args]
    scalars = _pairs("--arg", args, [arg.name for arg in every_arg if not arg.rank and not arg.struct])
    paths = _pairs("--input", inputs, [arg.name for arg in every_arg if arg.rank])
    arrays = {name: _load(Path(path)) for name, path in paths.items()}
    return [_job(kernel, instance, sizes, scalars, arrays) for kernel, instance in chosen]


def _pairs(option: str, given: list[str], known: list[str]) -> dict[str, str]:
    pairs = {}
    for text in given:
        name, _, value = (part.strip() for part in text.partition("="))
        if not value:
            raise CodegenError(f"cannot read {option} {text!r}; write it as NAME=VALUE")
        if name not in known:
            remedy = suggest(name, known) if known else "they have none of that kind"
            raise CodegenError(f"{option} names '{name}', which none of these kernels takes so; {remedy}")
        pairs[name] = value
    return pairs


def _load(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CodegenError(f"cannot read {path}: {reason}; give a file from numpy.save") from None


def _job(
    kernel: Kernel | Transfer, instance: Instance, sizes: list[str], scalars: dict[str, str], arrays: dict[str, Any]
) -> Job:
    words = [f"kernel={instance.name}", *dict.fromkeys(f"size={_size(kernel, size)}" for size in sizes)]
    files = {}
    for arg in kernel.args if isinstance(kernel, Kernel) else ():
        dtype = instance.dtypes[arg.name]
        if arg.name not in (arrays if arg.rank else scalars):
            continue
        given = arrays[arg.name] if arg.rank else _number(arg, dtype, scalars[arg.name])
        if not arg.in_memory:
            words.append(f"arg={arg.name}={given}")
            continue
        array = np.atleast_1d(given)
        content = _elements(arg, dtype, array)
        name = f"{hashlib.sha256(content).hexdigest()[:16]}.bin"
        files[name] = content
        words.append(f"input={arg.name}={'x'.join(map(str, array.shape))}={name}")
    return Job(kernel, instance, tuple(words), files)


def _size(kernel: Kernel | Transfer, given: str) -> str:
    loops = len(kernel.loops) if isinstance(kernel, Kernel) else 1 if kernel.kind == "reduce_copy" else 3
    text = re.sub(r"\s", "", given.lower())
    if match := re.fullmatch(r"([1-9][0-9]{0,11})([kmg]ib|b)(,?odd)?", text):
        points, word = int(match[1]) << _UNITS[match[2]], "O" if match[3] else "B"
        size = f"{points}{word}"
    elif re.fullmatch(r"[1-9][0-9]{0,11}(x[1-9][0-9]{0,11})*", text):
        extents, size = [int(part) for part in text.split("x")], text
        if len(extents) not in (1, loops):
            cause = f"the size {given} has {len(extents)} extents, but '{kernel.name}' has {loops} loops"
            raise CodegenError(f"{cause}; give one for each, or pick kernels with --kernel")
        points = math.prod(extents) ** (loops // len(extents))
    else:
        raise CodegenError(f"cannot read the size {given!r}; write it like 256, 512x512x80, 1GiB or 300MiB,odd")
    if points > _MAX_POINTS:
        raise CodegenError(f"the size {given} is too large for '{kernel.name}'; keep to 2^36 points or bytes")
    return size


def _number(arg: Arg, dtype: DType, text: str) -> float:
    try:
        if not dtype.whole:
            return float(text)
        number = int({"true": "1", "false": "0"}.get(text.lower(), text))
        if dtype.holds(number):
            return number
    except ValueError:
        pass
    raise CodegenError(f"--arg {arg.name} cannot be {text!r}; give a value of {dtype.name}")


def _elements(arg: Arg, dtype: DType, array: Any) -> bytes:
    """Dense, in the array's layout."""
    extents = arg.extents or (1,)
    if (
        array.ndim != len(extents)
        or not array.size
        or any(e not in (None, n) for e, n in zip(extents, array.shape, strict=True))
    ):
        wanted = ", ".join(str(extent or ":") for extent in extents)
        raise CodegenError(f"the input '{arg.name}' has the shape {array.shape}; give one of [{wanted}]")
    if dtype.name == "bfloat16":
        raise CodegenError(f"the input '{arg.name}' is bfloat16, which NumPy's files cannot hold; leave it random")
    with np.errstate(all="ignore"):
        converted = (
            array.astype(dtype.numpy) if array.dtype.kind in ("biufc" if dtype.kind == "complex" else "biuf") else None
        )
    if converted is None or (dtype.whole and (converted != array).any()):
        raise CodegenError(f"the input '{arg.name}' has values that {dtype.name} cannot hold; convert it")
    return bytes(converted.tobytes("F" if arg.layout == "left" else "C"))
