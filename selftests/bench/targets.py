# SPDX-License-Identifier: GPL-2.0-only
"""What aqs should reach in each cell, and whether it did."""

import re
from dataclasses import dataclass
from math import inf
from statistics import median

GOOD_OVERLAP = 0.9
VERDICTS = ["ok", "no target", "near", "MISS", "NO OVERLAP", "FAILED"]  # from best to worst


@dataclass
class Check:
    """aqs's readings of a figure, and those that they are held against."""

    figure: str
    ours: list
    rival: str
    theirs: list
    goal: float = None  # the least ratio that will do
    every_sample: bool = False  # the slowest sample must reach the goal, not only the median

    def ratios(self):
        """The least, median and greatest ratio. More is better."""
        above, below = self.ours, self.theirs
        if self.figure in ("p50_ns", "cpus", "syscalls"):
            above, below = below, above
        pairs = (min(above), max(below)), (median(above), median(below)), (max(above), min(below))
        return [a / b if b else inf for a, b in pairs]

    def worst_ratio(self):
        """The ratio of the lowest reading of aqs to the peer's median."""
        return min(self.ours) / median(self.theirs) if median(self.theirs) else inf

    def verdict(self):
        if not self.theirs:
            return "no target"
        _, middle, most = self.ratios()
        if self.every_sample:
            middle = self.worst_ratio()
        return "ok" if middle >= self.goal else "near" if most >= self.goal else "MISS"


# A target takes a cell and the cells before it, and gives a list of checks that must all hold.


def beats(goal, rival=None, figure="rate", every_sample=False):
    """`goal` times the named peer, or the best one."""

    def target(cell, _):
        peers = cell["peers"]
        peer_names = {name for name in peers if not peers[name].get("limit")} - {"aqs", "called"}
        names = {rival} if rival else peer_names
        ours = peers["aqs"][figure]
        checks = [
            Check(figure, ours, name, peers[name][figure], goal, every_sample)
            for name in names & peers.keys()
        ]
        if not checks:
            return [] if rival else [Check(figure, ours, "", [])]
        return [min(checks, key=lambda check: check.ratios()[1])]

    return target


def within(figure, limit):
    def target(cell, _):
        ours = cell["peers"]["aqs"].get(figure)
        return [Check(figure, ours, "limit", [limit], 1)] if ours else []

    return target


def flat(cell, before):
    """An operation costs at most half as much again as with ten threads."""
    name = cell["cell"].rpartition("/")[0] + "/10"
    base = [c["peers"]["aqs"].get("rate", []) for c in before if c["cell"] == name]
    return [Check("rate", cell["peers"]["aqs"]["rate"], "aqs at 10", sum(base, []), 1 / 1.5)]


def every(*targets):
    return lambda *args: [check for each in targets for check in each(*args)]


def either(*targets):
    def target(*args):
        checks = [check for check in every(*targets)(*args) if check.theirs]
        return checks and [min(checks, key=lambda check: VERDICTS.index(check.verdict()))]

    return target


def judge_barrier(cell, before):
    """libgomp has a target of its own only if each party has a CPU."""
    extra_targets = [beats(2, "libgomp")] if cell["workers"] <= cell["cpu_count"] else []
    return every(beats(1), *extra_targets)(cell, before)


TARGETS = {
    # The system call counter covers whole CPUs, so it never reads exactly zero.
    "failed-try/(mutex|read|write)/.*": every(beats(1), within("syscalls", 0.001)),
    "failed-try/sem/2": beats(0.5),
    "reentry/mutex/1": beats(1.5),
    "new-thread/.*": beats(0.8),
    r"mutex/saturated/(?!1$)\d+": beats(2.5, every_sample=True),
    r"mutex/work-[^/]*/\d+": either(beats(1.3), beats(0.9, "none")),
    r"rwlock/(0\.01|0\.2|1)%/\d+": beats(2),
    r"rwlock/5%/\d+": beats(1.2),
    r"barrier/\d+": judge_barrier,
    r"cond/broadcast/\d+": beats(2),
    r"queue/\d+": every(beats(3.5), beats(0.5, "atomic_queue")),
    "mq/.*": every(beats(2, "boost"), beats(5, "posix-mq")),
    "trainer/global/8": beats(1.5),
    "trainer/row/8": beats(1.1),
    "share/.*": within("share", 0.5),
    "idle/.*": within("cpus", 0.02),
    "recovery/.*": beats(1, figure="p50_ns"),
    "(waiters|attached)/.*": flat,
    ".*": beats(1),
}


def judge(cell, before):
    """The cell's checks, and its verdict. The first pattern that matches gives the target."""
    if any("error" in peer for peer in cell["peers"].values()):
        return [], "FAILED"
    target = next(t for pattern, t in TARGETS.items() if re.fullmatch(pattern, cell["cell"]))
    checks = target(cell, [c for c in before if c["where"] == cell["where"]])
    if cell["overlap"] < GOOD_OVERLAP:
        return checks, "NO OVERLAP"
    return checks, max((c.verdict() for c in checks), key=VERDICTS.index, default="no target")
