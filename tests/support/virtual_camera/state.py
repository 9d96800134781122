"""The `state` file that the test and the producer both map: 64-bit words, in pages of 512.

Settings outlast the camera's process because they live here. The C code gets these names as macros.
"""

from enum import IntEnum

PAGE = 512
WORDS = 4 * PAGE

Fault = IntEnum("Fault", "NONE SILENT INCOMPLETE UNPLUGGED HANG WEDGED", start=0)
"""A call that HANG has caught never returns. WEDGED is silence that only DeviceReset ends."""

Wiring = IntEnum("Wiring", "GPIO GPIO_STROBED CAMERA", start=0)

Knob = IntEnum(
    "Knob",
    "FAULT LOSE_NEXT LOSE_PERMILLE LATE_PERMILLE EXPOSURE_LAG TONE_CURVE PEDESTAL LINK_SPEED CAMERAS "
    "SENSOR_WIDTH SENSOR_HEIGHT SCENE_VERSION BANKS DEAD_BANKS WIRING GPIO_LEVELS",
    start=0,
)
"""The world around the camera, which the test sets."""

_REGISTERS = (
    "WIDTH HEIGHT OFFSET_X OFFSET_Y PIXEL_FORMAT ADC_DEPTH REVERSE_X REVERSE_Y BINNING_H BINNING_V "
    "DECIMATION_H DECIMATION_V EXPOSURE_AUTO EXPOSURE_MODE EXPOSURE GAIN_AUTO GAIN GAMMA LUT ISP SHARPENING "
    "BLACK_LEVEL RATE_ENABLE RATE TRIGGER_MODE TRIGGER_SOURCE TRIGGER_OVERLAP SEQUENCER CHUNK_MODE "
    "CHUNK_ID CHUNK_TIME CHUNK_EXPOSURE CHUNK_GAIN LINE0_MODE LINE1_MODE LINE2_MODE LINE3_MODE "
    "LINE0_SOURCE LINE1_SOURCE LINE2_SOURCE LINE3_SOURCE LINE0_INVERT LINE1_INVERT LINE2_INVERT LINE3_INVERT "
    "USER0 USER1 USER2 USER3 V3_3 RUNNING LATCHED TEMPERATURE LINK_ERRORS COMMAND"
)
Register = IntEnum("Register", _REGISTERS, start=PAGE)
"""What the node map reads and writes. The next page holds the factory's values."""

Count = IntEnum("Count", "EXPOSURES LIGHT_CHANGES LOST RESETS OPENED", start=3 * PAGE)
"""What the camera has seen. OPENED is the index of the last camera that was opened."""

Command = IntEnum("Command", "START STOP TRIGGER LATCH LOAD_DEFAULTS RESET")
"""Values to write to Register.COMMAND."""

FLOATS = {Register.EXPOSURE, Register.GAIN, Register.BLACK_LEVEL, Register.RATE, Register.TEMPERATURE}

REFERENCE_US = 4000
"""At this exposure a scene's values are the sensor's 12-bit counts."""


def macros():
    groups = {"FAULT": Fault, "WIRING": Wiring, "KNOB": Knob, "REG": Register, "COUNT": Count, "DO": Command}
    values = {f"{prefix}_{word.name}": word.value for prefix, group in groups.items() for word in group}
    return values | {"PAGE": PAGE, "WORDS": WORDS, "REFERENCE_US": REFERENCE_US}
