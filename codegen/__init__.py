"""Turns loops described in TOML into CUDA and HIP source."""

from typing import TYPE_CHECKING

from codegen.errors import BuildError, CodegenError, LaunchError, SpecError

if TYPE_CHECKING:
    from codegen.runtime.arguments import Ghosted
    from codegen.runtime.library import load

__all__ = ["BuildError", "CodegenError", "Ghosted", "LaunchError", "SpecError", "load"]


def __getattr__(name: str) -> object:
    """`load` brings NumPy with it, which the command can do without."""
    if name not in __all__:
        raise AttributeError(f"module 'codegen' has no attribute '{name}'")
    from codegen.runtime import arguments, library

    return library.load if name == "load" else arguments.Ghosted
