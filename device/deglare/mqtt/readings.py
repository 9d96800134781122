"""What was read from a document. It is personal data, so none of it shows in a `repr`, and so in no log."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

ZoneType = Literal["TD1", "TD2", "TD3", "MRVA", "MRVB"]


class _Reading(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, hide_input_in_errors=True)

    def __repr_args__(self) -> list[tuple[str, object]]:
        return []


class Barcode(_Reading):
    """A barcode that was decoded, with its error correction or check digit holding."""

    format: str
    """Such as `QRCode`, `DataMatrix`, `Aztec`, `PDF417`, `Code128`, `Code39` or `EAN13`."""
    text: str
    """Its content as text, control characters included."""
    base64: str
    """Its exact bytes, for content that is not text."""
    corners: list[tuple[int, int]]
    """x and y in the image, clockwise from the code's own top left."""


class Zone(_Reading):
    """A machine-readable zone of ICAO 9303. Its fields are null unless every character was seen."""

    type: ZoneType
    lines: list[str]
    """As they were read, with `?` for a character that could not be seen."""
    valid: bool
    """Every character is sure, and every check digit holds."""
    document_code: str | None = None
    issuer: str | None = None
    surname: str | None = None
    given_names: str | None = None
    number: str | None = None
    nationality: str | None = None
    birth_date: str | None = None
    """YYMMDD, as printed. The century is not in the zone."""
    sex: str | None = None
    """`F`, `M`, `X`, or empty."""
    expiry_date: str | None = None
    optional_data: list[str] = []
    """The issuer's own fields, such as a personal number. A TD1 card has two."""
