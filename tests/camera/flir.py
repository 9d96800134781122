"""One of FLIR's own node maps, over a port that is only memory.

The names, types, formulas and entries are then FLIR's. Ranges and availability are registers, and ours.
"""

import re
import time
from xml.etree import ElementTree

from genicam import genapi

RANGES = {
    "Width": (2448, 8, 2448, 4),
    "Height": (2048, 6, 2048, 2),
    "OffsetX": (0, 0, 0, 4),
    "OffsetY": (0, 0, 0, 2),
    "ExposureTime": (15_000, 6, 30_000_000, 1),
    "Gain": (0, 0, 130_600, 1),
    "BlackLevel": (0, -200, 400, 1),
    "FrameTime": (13_333, 13_200, 1_000_000, 1),
} | dict.fromkeys(("Hbin", "Vbin", "Hdec", "Vdec"), (1, 1, 2, 1))
VALUES = {
    "BlackLevel_Posn": 12,
    "FrameRateNumerator_Val": 1_000_000,
    "PixelFormat_Val": 0x01080001,
    "ExposureMode_Val": 1,
    "ExposureAuto_Val": 2,
    "GainAuto_Val": 2,
    "GammaEnable_Val": 1,
    "UserOutputValueAll_Max": 15,
    "DeviceLinkSpeed_Val": 500_000_000,
    "DeviceTemperature_Max": 200,
    "DeviceTemperature_Val": 40,
} | {
    f"{name}_{part}": value
    for name, values in RANGES.items()
    for part, value in zip(("Val", "Min", "Max", "Inc"), values, strict=True)
}
IS_PRESENT = re.compile(r"(?!.*Bayer).*_(Imp|Avl|Inq|Available|Implemented)")
"""The bits that say what this model has: everything, but for colour."""


class FlirCamera(genapi.AbstractPort):
    """Its `node_map` works for as long as it lives."""

    def __init__(self, xml_file):
        super().__init__()
        text = xml_file.read_text(encoding="ascii", errors="ignore")
        text = text[text.index("<?xml") : text.rindex(">") + 1]
        tree = ElementTree.fromstring(text)
        self._elements = {each.get("Name"): each for each in tree.iterfind(".//*[{*}pPort]")}
        self._formulas = {
            each.get("Name"): each.findtext("{*}Formula") for each in tree.iterfind(".//*[{*}Formula]")
        }
        self._memory, self._latch = {}, None
        for name, element in self._elements.items():
            bit = element.findtext("{*}Bit")
            if name in VALUES:
                self._set_bits(name, VALUES[name])
            elif bit and IS_PRESENT.fullmatch(name or "") and element.findtext("{*}pPort") == "Device":
                self._set_bits(name, 1 << int(bit))
        (self._latch,) = self._addresses("TimestampLatch_Val")
        self.node_map = genapi.NodeMap()
        self.node_map.load_xml_from_string(text)
        self.node_map.connect(self, "Device")

    def is_open(self):
        return True

    def get_access_mode(self):
        return genapi.EAccessMode.RW

    def read(self, address, count):
        return bytes(self._memory.get(place, 0) for place in range(address, address + count))

    def write(self, address, data):
        if address == self._latch:
            name = next(
                name for name in ("TimestampLatchValue_Val", "Timestamp_Val") if name in self._elements
            )
            address, data = self._addresses(name)[0], time.monotonic_ns().to_bytes(8, "little")
        self._memory.update(enumerate(bytes(data), address))

    def _addresses(self, name):
        """A register that depends on a selector is there once for each entry."""
        element = self._elements[name]
        base = sum(int(each.text, 0) for each in element.findall("{*}Address"))
        if not (index := element.findtext("{*}pAddress")):
            return [base]
        if not (found := re.match(r"\s*(0x\w+) \+ (0x\w+) \*", self._formulas.get(index, ""))):
            return []
        entries = 16 if "Chunk" in index else 4
        return [base + int(found[1], 0) + entry * int(found[2], 0) for entry in range(entries)]

    def _set_bits(self, name, bits):
        for address in self._addresses(name):
            word = int.from_bytes(self.read(address, 4), "little") | bits & 0xFFFFFFFF
            self.write(address, word.to_bytes(4, "little"))
