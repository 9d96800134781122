"""Machine-readable zones. `zone.py` orders the steps."""
