"""One run of a conditional GAN, as pure functions: no I/O, no clock, no batching over runs."""
