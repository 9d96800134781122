"""HighlightRNet (ACM Multimedia 2024). docs/network.md maps the paper to this code."""

from deglare_training.network.config import PRESETS, NetworkConfig
from deglare_training.network.highlightrnet import HighlightRNet

__all__ = ["PRESETS", "HighlightRNet", "NetworkConfig"]
