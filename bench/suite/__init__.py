"""The kernels of the RAJA Performance Suite as cases, for tests/test_suite.py and `python -m bench.suite`."""

from bench.suite import algorithm, apps, basic, comm, lcals, polybench, stream
from bench.suite.cases import Case

CASES = [
    one
    for group in (basic, lcals, polybench, stream, apps, algorithm, comm)
    for one in vars(group).values()
    if isinstance(one, Case)
]
GROUPS = list(dict.fromkeys(one.group for one in CASES))
