"""A run of documents that takes in every common kind, under every film."""

from deglare_training.sim.scene import Scene, random_scene

_ROUND = (
    ("form", "wavy"),
    ("card", "wavy"),
    ("letter", "creased"),
    ("passport", "flat"),
    ("label", "wavy"),
    ("form", "creased"),
    ("letter", "frosted"),
    ("letter", "wavy"),
)


def showcase_subject(index: int) -> tuple[str, str]:
    """The kind of page, and of film."""
    return _ROUND[index % len(_ROUND)]


def showcase_scene(seed: int, index: int) -> Scene:
    kind, film = showcase_subject(index)
    return random_scene(seed * 100_000 + index, kind=kind, film=film)
