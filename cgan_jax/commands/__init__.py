"""One module a command: flags in, one library call, text out. Heavy imports wait until a command runs."""

GROUPS = {
    "generative models": ("train", "sample", "evaluate", "study", "compare", "folds", "benchmark"),
    "a monitoring network": ("inspect", "assess", "risk", "fill", "trend", "effect"),
}
