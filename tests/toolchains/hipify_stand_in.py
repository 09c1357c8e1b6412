"""Behaves as hipify-clang does on the tests' inputs, with its crashes and its failures that exit with 0."""

import os
import re
import signal
import sys
import tempfile
import time
from pathlib import Path

UNSUPPORTED = ("cudaCtxResetPersistingL2Cache", "__vadd2")
RENAMED = {
    r"<cuda_runtime\.h>": "<hip/hip_runtime.h>",
    r"(#ifdef \w+\n#include <)cuComplex\.h": r"\1hipComplex.h",
    r"<cuComplex\.h>": "<hip/hip_complex.h>",
    "__CUDACC__": "__HIPCC__",
    r"\bcuda(Malloc|Free|Success)\b": r"hip\1",
    r"\b(make_)?cu(DoubleComplex|Cmul|Creal)\b": r"\1hip\2",
}

own, flags = sys.argv[1 : sys.argv.index("--")], sys.argv[sys.argv.index("--") :]
options = dict(word.partition("=")[::2] for word in own[1:])
if not Path(own[0]).exists():
    sys.exit(0)
text = Path(own[0]).read_text(encoding="latin-1")
copy = f"{tempfile.gettempdir()}/{Path(own[0]).name}-42ca7e.hip"


def say(found, message):
    print(f"{copy}:{text.count(chr(10), 0, found.start()) + 1}:1: {message}", file=sys.stderr, flush=True)


if "STAND_IN_HANGS" in text:
    time.sleep(60)
if "STAND_IN_IS_SILENT" in text:
    sys.exit(0)
if "STAND_IN_CRASHES" in text:
    Path(options["-o"]).write_text(text[:5])
    os.kill(os.getpid(), signal.SIGSEGV)
if meeting := re.search(r"STAND_IN_MEETS (.*)", text):
    Path(meeting[1], str(os.getpid())).touch()
    while len(list(Path(meeting[1]).iterdir())) < 2:
        time.sleep(0.01)
for found in re.finditer(r'#include "(.*)"', text):
    if not any(Path(re.sub("^-(I|iquote|idirafter)", "", flag), found[1]).exists() for flag in flags):
        say(found, f"fatal error: '{found[1]}' file not found")
        os.kill(os.getpid(), signal.SIGSEGV)
for found in re.finditer(r"= (;|malloc|[A-Z]+_FROM_FLAG)", text.partition("#if 0")[0]):
    if not any(flag.startswith(f"-D{found[1]}") for flag in flags):
        say(found, "error: expected expression")
        sys.exit(1)
for found in re.finditer("|".join(UNSUPPORTED), text):
    say(found, f"warning: '{found[0]}' is unsupported in 'HIP'.")
for pattern, replacement in RENAMED.items():
    text = re.sub(pattern, replacement, text)
Path(options["-o"]).write_text(text, encoding="latin-1")
