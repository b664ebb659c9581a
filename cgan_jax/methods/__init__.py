"""Ways to learn from examples, each as pure functions of one run."""
