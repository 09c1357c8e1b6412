"""Reads what the timing programs write: a line for each fact, with tabs between its fields."""

import math
from contextlib import suppress
from dataclasses import dataclass, field

DEFAULT = "default"  # the candidate that is the spec's own schedule


@dataclass(frozen=True)
class Record:
    """`status` is ok, or final if it was timed again; else skipped, refused, wrong, unfit, unbuilt, crashed or hung."""

    kernel: str
    size: str
    candidate: str
    status: str
    seconds: float
    bytes: float
    box: str
    detail: str  # the variant that ran, or what went wrong

    @property
    def points(self) -> int:
        return math.prod(map(int, self.box.split("x")))

    @property
    def rate(self) -> float:
        return self.bytes / self.seconds


@dataclass
class Log:
    kernel: str = ""
    arch: str = ""
    fingerprint: str = ""
    device: str = ""
    ended: bool = False
    roof: float = 0  # bytes in a second
    records: dict[tuple[str, str], Record] = field(default_factory=dict)  # the last, by size and candidate

    def timed(self, size: str) -> list[Record]:
        """The fastest first."""
        own = [record for record in self.records.values() if record.size == size and record.seconds]
        return sorted(own, key=lambda record: record.seconds)

    @property
    def defaults(self) -> list[Record]:
        """One for each box, the smallest first."""
        own = {record.box: record for record in self.records.values() if record.candidate == DEFAULT}
        return sorted(own.values(), key=lambda record: record.points)


def read_logs(text: str) -> list[Log]:
    """Each search starts one. A line that was cut short is left out."""
    logs: list[Log] = []
    for line in text.splitlines():
        with suppress(ValueError):
            match line.split("\t"):
                case ["search", kernel, arch, fingerprint]:
                    logs.append(Log(kernel, arch, fingerprint))
                case ["device", name, roof]:
                    logs = logs or [Log()]
                    logs[-1].device, logs[-1].roof = name, float(roof)
                case ["end"] if logs:
                    logs[-1].ended = True
                case ["result", kernel, size, candidate, status, seconds, moved, box, detail] if logs:
                    record = Record(kernel, size, candidate, status, float(seconds), float(moved), box, detail)
                    if record.points:
                        logs[-1].records[size, candidate], logs[-1].ended = record, False
    return logs
