"""The installer's tools: doctor, calibrate and collect."""
