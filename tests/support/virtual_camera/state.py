"""The `state` file that the test and the producer both map: 64-bit words, in pages of 512.

Settings outlast the camera's process because they live here. The C code gets these names as macros.
"""

from enum import IntEnum

PAGE = 512
FACTORY_PAGE, SAVED_PAGE = 2, 4
"""The registers as the Default user set has them, and as UserSetSave left them."""
WORDS = 5 * PAGE

Fault = IntEnum("Fault", "NONE SILENT INCOMPLETE UNPLUGGED HANG WEDGED", start=0)
"""A call that HANG has caught never returns. WEDGED is silence that only DeviceReset ends."""

Wiring = IntEnum("Wiring", "GPIO GPIO_STROBED CAMERA", start=0)

Knob = IntEnum(
    "Knob",
    "FAULT LOSE_NEXT LOSE_PERMILLE LATE_PERMILLE EXPOSURE_LAG TONE_CURVE PEDESTAL LINK_SPEED CAMERAS "
    "SENSOR_WIDTH SENSOR_HEIGHT SCENE_VERSION BANKS DEAD_BANKS WIRING GPIO_LEVELS MAINS_HZ ON_TIME_US "
    "STAMPS_START HOLDS_TRIGGERS SLOW_PERMILLE REARM_US PADS_CHUNKS SHIFT_EVERY NODE_MAP_DELAY_MS "
    "POWER_ON_SET LED_DELAY_US",
    start=0,
)
"""The world around the camera, which the test sets.

MAINS_HZ makes the room's light flicker, and ON_TIME_US cuts longer pulses of the LEDs. STAMPS_START dates a
frame by the start of its exposure. SLOW_PERMILLE of the triggers act up to 20 ms late, and REARM_US is added
to a triggered frame's readout. SHIFT_EVERY moves one in so many triggered frames by a row.
"""

_REGISTERS = (
    "WIDTH HEIGHT OFFSET_X OFFSET_Y PIXEL_FORMAT ADC_DEPTH REVERSE_X REVERSE_Y BINNING_H BINNING_V "
    "DECIMATION_H DECIMATION_V EXPOSURE_AUTO EXPOSURE_MODE EXPOSURE GAIN_AUTO GAIN GAMMA LUT ISP SHARPENING "
    "BLACK_LEVEL RATE_ENABLE RATE TRIGGER_MODE TRIGGER_SOURCE TRIGGER_OVERLAP SEQUENCER CHUNK_MODE "
    "CHUNK_ID CHUNK_TIME CHUNK_EXPOSURE CHUNK_GAIN LINE0_MODE LINE1_MODE LINE2_MODE LINE3_MODE "
    "LINE0_SOURCE LINE1_SOURCE LINE2_SOURCE LINE3_SOURCE LINE0_INVERT LINE1_INVERT LINE2_INVERT LINE3_INVERT "
    "USER0 USER1 USER2 USER3 V3_3 RUNNING LATCHED TEMPERATURE LINK_ERRORS USER_SET COMMAND"
)
Register = IntEnum("Register", _REGISTERS, start=PAGE)
"""What the node map reads and writes."""

Count = IntEnum(
    "Count", "EXPOSURES LIGHT_CHANGES LOST RESETS OPENED EARLY_TRIGGERS FLASHES SAVES", start=3 * PAGE
)
"""What the camera has seen. OPENED is the index of the last camera that was opened.

FLASHES counts the times that loading a user set lit a bank.
"""

Command = IntEnum("Command", "START STOP TRIGGER LATCH LOAD SAVE RESET")
"""Values to write to Register.COMMAND."""

FLOATS = {Register.EXPOSURE, Register.GAIN, Register.BLACK_LEVEL, Register.RATE, Register.TEMPERATURE}

READOUT_US = 13_500
"""That of a whole IMX250MZR frame at 8 bits. Small frames take as long, so that tests meet real timing."""

REFERENCE_US = 4000
"""At this exposure a scene's values are the sensor's 12-bit counts."""


def macros():
    groups = {"FAULT": Fault, "WIRING": Wiring, "KNOB": Knob, "REG": Register, "COUNT": Count, "DO": Command}
    values = {f"{prefix}_{word.name}": word.value for prefix, group in groups.items() for word in group}
    sizes = ("PAGE", "FACTORY_PAGE", "SAVED_PAGE", "WORDS", "READOUT_US", "REFERENCE_US")
    return values | {name: globals()[name] for name in sizes}
