"""Air quality: monitoring networks' files, models of their hours, and the analyses of them."""
