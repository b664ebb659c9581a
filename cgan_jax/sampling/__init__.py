"""The trained model: calibrated days, continuous series and their levels."""
