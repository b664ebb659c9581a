"""From data and a config to finished runs: in workdirs, or in memory."""
