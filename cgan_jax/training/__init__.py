"""One run lifted to many, the host loop, workdirs and checkpoints, and the trained model."""
