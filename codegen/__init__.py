"""Turns loops described in TOML into CUDA and HIP source."""

from codegen.errors import BuildError, CodegenError, LaunchError, SpecError
lazy from codegen.runtime.arguments import Ghosted  # these bring NumPy, which the command can do without
lazy from codegen.runtime.library import load

__all__ = ["BuildError", "CodegenError", "Ghosted", "LaunchError", "SpecError", "load"]
