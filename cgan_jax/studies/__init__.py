"""What takes many trainings: sweeps, their comparison, and Slurm."""
