"""What an intervention changed, beyond what weather or control stations account for."""
