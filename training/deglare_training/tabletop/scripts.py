"""Lines of invented text in ten scripts, and the fonts to set them in."""

from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont, features

from deglare.config.toml_file import read_toml
from deglare.errors import MissingDependencyError
from deglare.frames import Grey
from deglare_training.sim import text
from deglare_training.sim.fields import pick

EM = 24
"""Lines are set at this size, in pixels, and scaled from there."""
LINE_HEIGHT = 44
MIDDLE = 22
"""The row of a line that runs through the middle of its small letters."""

_EUROPEAN = ("DejaVuS", "Liberation", "NotoSans-", "NotoSerif-", "C059", "P052", "URW")
_CJK = ("NotoSansCJK", "NotoSerifCJK")
TRAINING_FONTS = {
    "latin": (*_EUROPEAN, "OCRB.", "ComicNeue", "Humor", "DancingScript", "Z003", "NanumGothicCoding"),
    "cyrillic": _EUROPEAN,
    "greek": _EUROPEAN,
    "arabic": (
        "NotoNaskhA",
        "NotoSansArabic-",
        "NotoKufi",
        "Amiri-",
        "KacstOne",
        "DejaVuSans.",
        "DejaVuSans-Bold.",
    ),
    "hebrew": (
        "NotoSansHebrew",
        "NotoSerifHebrew",
        "DavidCLM",
        "Miriam",
        "Nachlieli",
        "Hadasim",
        "DejaVuSans.",
    ),
    "devanagari": ("NotoSansDevanagari-", "NotoSerifDevanagari", "Lohit-Devanagari", "Gargi"),
    "thai": ("NotoSansThai-", "NotoSerifThai", "NotoLoopedThai-", "Garuda", "Loma", "Waree"),
    "chinese": (*_CJK, "ukai"),
    "japanese": (*_CJK, "ipag.", "ipam."),
    "korean": (*_CJK, "NanumGothic.", "NanumMyeongjo", "NanumSquareR.", "NanumBarunGothic."),
}
"""How the files' names begin. docs/page-models.md lists their Debian packages."""
TEST_FONTS = {
    **dict.fromkeys(("latin", "cyrillic", "greek"), ("FreeSans", "FreeSerif", "FreeMono", "wqy-microhei")),
    "arabic": ("FreeSerif.", "FreeSerifBold.", "FreeMono."),
    "hebrew": ("FreeSans.", "FreeSansBold.", "FreeSerif.", "FreeSerifBold.", "FreeMono."),
    "devanagari": ("FreeSans.", "FreeSerif.", "FreeSerifBold."),
    "thai": ("FreeSerif.", "FreeSerifBold.", "FreeSerifItalic."),
    **dict.fromkeys(("chinese", "japanese", "korean"), ("wqy-microhei",)),
}
"""No training sees these."""
SCRIPTS = tuple(TRAINING_FONTS)
_UNSPACED = ("thai", "chinese", "japanese")
_COMMON_CHARACTERS = {"chinese": ("gb2312", 0xD6), "japanese": ("euc_jp", 0xCE), "korean": ("euc_kr", 0xC8)}
"""Each of these encodings lists its everyday characters from row 0xB0 to the given one."""


@cache
def _words(script: str) -> list[str]:
    return read_toml(Path(__file__).with_name("words.toml"))[script].split()


@cache
def _font_files(names: tuple[str, ...]) -> list[Path]:
    found = sorted(
        path for path in Path("/usr/share/fonts").rglob("*.[ot]t[fc]") if path.name.startswith(names)
    )
    if not found or not features.check("raqm"):
        raise MissingDependencyError(
            f"setting text needs libfribidi0 and one of the fonts {', '.join(names)}; see docs/page-models.md"
        )
    return found


@lru_cache(maxsize=64)
def _font(path: Path) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, EM)


def random_font(rng: Generator, names: tuple[str, ...]) -> ImageFont.FreeTypeFont:
    """Upright faces come up more often than slanted ones, as they do in documents."""
    paths = [pick(rng, _font_files(names)) for _ in range(2)]
    return _font(min(paths, key=lambda path: "Ita" in path.name or "Obl" in path.name))


def _word(rng: Generator, script: str) -> str:
    if script == "latin" and rng.random() < 0.65:
        return pick(rng, (text.phrase(rng, 1, 0).lower(),) * 5 + (text.name(rng).title(),))
    if script in _COMMON_CHARACTERS and rng.random() < 0.3:
        encoding, last_row = _COMMON_CHARACTERS[script]
        codes = rng.integers((0xB0, 0xA1), (last_row + 1, 0xFF), (2, 2))
        return bytes(codes.ravel().tolist()).decode(encoding)
    words = _words(script)
    return words[int(len(words) * rng.random() ** 1.4)]


def random_line(rng: Generator, script: str, count: int) -> str:
    """Prose, or capitals, figures or a machine-readable zone, which have fewer clues to the way up."""
    words = [_word(rng, script) for _ in range(count)]
    if script in _UNSPACED:
        return "".join(word + " " * (script == "thai" and rng.random() < 0.2) for word in words)
    if script not in ("latin", "cyrillic", "greek"):
        return " ".join(words)
    if script == "latin" and rng.random() < 0.05:
        return "".join(text.machine_readable_zone(rng, text.name(rng), text.name(rng), rng.random() < 0.5))
    figures = pick(rng, (0.03, 0.03, 0.1, 0.3, 0.8 if script == "latin" else 0))
    for index in np.flatnonzero(rng.random(count) < figures):
        price = f"{rng.integers(500)}.{text.digits(rng, 2)}"
        words[index] = pick(rng, (text.digits(rng, int(rng.integers(1, 9))), text.date(rng), price))
    line = " ".join(word + pick(rng, ("",) * 12 + (",", ".", ":")) for word in words)
    return pick(rng, (line.upper(), line.title(), line.capitalize(), line))


def set_line(rng: Generator, script: str, font: ImageFont.FreeTypeFont, width: int) -> Grey:
    """(LINE_HEIGHT, width) of ink, where 255 is full, with text from end to end."""
    image = Image.new("L", (width, LINE_HEIGHT))
    line = random_line(rng, script, width // 55 + 2)
    while font.getlength(line) < width:
        line += " " * (script not in _UNSPACED) + random_line(rng, script, 4)
    ImageDraw.Draw(image).text((0, MIDDLE + EM // 3), line, 255, font, anchor="ls")
    return np.asarray(image)


def specimen(rng: Generator, script: str, fonts: dict[str, tuple[str, ...]], lines: int, width: int) -> Grey:
    """(lines, LINE_HEIGHT, width), all in one font."""
    font = random_font(rng, fonts[script])
    return np.stack([set_line(rng, script, font, width) for _ in range(lines)])
