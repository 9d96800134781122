"""Scoring models beside the baselines, as SHDocs does."""
