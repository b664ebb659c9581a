"""What takes many trainings: sweeps, a network's stations, Slurm, comparison, and the PyTorch benchmark."""
