"""One module a command: flags in, one library call, text out. Heavy imports wait until a command runs."""

NAMES = (
    "train",
    "inspect",
    "assess",
    "sample",
    "evaluate",
    "folds",
    "risk",
    "fill",
    "effect",
    "trend",
    "study",
    "compare",
    "benchmark",
)
