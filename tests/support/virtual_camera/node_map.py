"""The virtual camera's GenApi XML: a Blackfly S's names, ranges and locks, which GenApi itself enforces."""

from tests.support.virtual_camera.state import FLOATS, READOUT_US, Command, Knob
from tests.support.virtual_camera.state import Register as R

MONO = {"Mono8": 0x01080001, "Mono12p": 0x010C0047, "Mono16": 0x01100007}
LUCID = {"PolarizeMono8": 0x81080001, "PolarizeMono12": 0x81100005, "PolarizeMono16": 0x81100007}
FORMATS = {
    "polarized": MONO | {"Polarized8": 0x01080060, "Polarized12p": 0x010C0062, "Polarized16": 0x01100063},
    "mono": MONO,
    "colour": MONO | {"BayerRG8": 0x01080009, "BayerRGPolarized8": 0x01080064},
    "lucid": MONO | LUCID,
    "lucid colour": {"Mono8": 0x01080001, "BayerRG8": 0x01080009} | LUCID,
}
CHUNKS = ["FrameID", "Timestamp", "ExposureTime", "Gain"]
STREAMING = "TLParamsLocked"
_GUID = "6465676c-6172-6500-0000-000000000001"


def _tags(**tags):
    return "".join(f"<{tag}>{text}</{tag}>" for tag, text in tags.items() if text is not None)


def _register(name, address, is_float=False, port="Device", index=None):
    kind = "FloatReg" if is_float else "IntReg"
    body = _tags(Address=address) + (f'<pIndex Offset="8">{index}</pIndex>' if index else "")
    body += _tags(Length=8, AccessMode="RW", pPort=port, Cachable="NoCache")
    body += _tags(Sign=None if is_float else "Signed", Endianess="LittleEndian")
    return f'<{kind} Name="{name}">{body}</{kind}>'


def _formula(name, formula, *variables, kind="IntSwissKnife"):
    names = [getattr(word, "name", word) for word in variables]
    inputs = "".join(f'<pVariable Name="{each}">r{each}</pVariable>' for each in names)
    return f'<{kind} Name="{name}">{inputs}{_tags(Formula=formula)}</{kind}>'


def _features(kind):
    """By name: the node's type, its register (None for a value kept by GenApi), lock, and the rest."""
    auto, switch = ["Off", "Once", "Continuous"], ["Off", "On"]
    user_outputs = [f"UserOutput{number}" for number in range(4)]
    user_sets = ["Default", "UserSet0", "UserSet1"]
    nodes = {
        "Width": ("Integer", R.WIDTH, STREAMING, _tags(Min=8, pMax="MaxWidth", Inc=4)),
        "Height": ("Integer", R.HEIGHT, STREAMING, _tags(Min=6, pMax="MaxHeight", Inc=2)),
        "OffsetX": ("Integer", R.OFFSET_X, None, _tags(Min=0, pMax="MaxOffsetX", Inc=4)),
        "OffsetY": ("Integer", R.OFFSET_Y, None, _tags(Min=0, pMax="MaxOffsetY", Inc=2)),
        "PixelFormat": ("Enumeration", R.PIXEL_FORMAT, STREAMING, FORMATS[kind]),
        "AdcBitDepth": ("Enumeration", R.ADC_DEPTH, STREAMING, {"Bit10": 10, "Bit12": 12}),
        "ReverseX": ("Boolean", R.REVERSE_X, STREAMING, ""),
        "ReverseY": ("Boolean", R.REVERSE_Y, STREAMING, ""),
        "AcquisitionMode": ("Enumeration", None, STREAMING, ["Continuous"]),
        "ExposureAuto": ("Enumeration", R.EXPOSURE_AUTO, None, auto),
        "ExposureMode": ("Enumeration", R.EXPOSURE_MODE, None, ["Timed", "TriggerWidth"]),
        "ExposureTime": ("Float", R.EXPOSURE, "rEXPOSURE_AUTO", _tags(Min=6, Max=30_000_000)),
        "GainAuto": ("Enumeration", R.GAIN_AUTO, None, auto),
        "Gain": ("Float", R.GAIN, "rGAIN_AUTO", _tags(Min=0, Max=47.99)),
        "BlackLevel": ("Float", R.BLACK_LEVEL, None, _tags(Min=-5, Max=10)),
        "GammaEnable": ("Boolean", R.GAMMA, None, ""),
        "LUTEnable": ("Boolean", R.LUT, None, ""),
        "IspEnable": ("Boolean", R.ISP, STREAMING, ""),
        "SharpeningEnable": ("Boolean", R.SHARPENING, "IspOff", ""),
        "AcquisitionFrameRateEnable": ("Boolean", R.RATE_ENABLE, None, ""),
        "AcquisitionFrameRate": ("Float", R.RATE, "RateOff", _tags(Min=1, pMax="MaxRate")),
        "TriggerSelector": ("Enumeration", None, None, ["FrameStart", "AcquisitionStart"]),
        "TriggerMode": ("Enumeration", R.TRIGGER_MODE, None, switch),
        "TriggerSource": ("Enumeration", R.TRIGGER_SOURCE, "rTRIGGER_MODE", ["Software", "Line0", "Line3"]),
        "TriggerOverlap": ("Enumeration", R.TRIGGER_OVERLAP, "rTRIGGER_MODE", ["Off", "ReadOut"]),
        "SequencerMode": ("Enumeration", R.SEQUENCER, STREAMING, switch),
        "UserSetSelector": ("Enumeration", R.USER_SET, STREAMING, user_sets),
        "UserSetDefault": ("Enumeration", Knob.POWER_ON_SET, None, user_sets),
        "ChunkModeActive": ("Boolean", R.CHUNK_MODE, STREAMING, ""),
        "ChunkSelector": ("Enumeration", "ChunkIndex", None, CHUNKS),
        "ChunkEnable": ("Boolean", "ChunkEnables", STREAMING, ""),
        "LineSelector": ("Enumeration", "LineIndex", None, ["Line0", "Line1", "Line2", "Line3"]),
        "LineMode": ("Enumeration", "LineModes", "LineIsFixed", ["Input", "Output"]),
        "LineSource": ("Enumeration", "LineSources", None, [*user_outputs, "ExposureActive"]),
        "LineInverter": ("Boolean", "LineInverters", None, ""),
        "UserOutputSelector": ("Enumeration", "UserIndex", None, user_outputs),
        "UserOutputValue": ("Boolean", "UserValues", None, ""),
        "V3_3Enable": ("Boolean", R.V3_3, None, ""),
        "TimestampLatchValue": ("Integer", R.LATCHED, None, ""),
        "DeviceTemperature": ("Float", R.TEMPERATURE, None, ""),
        "DeviceLinkSpeed": ("Integer", Knob.LINK_SPEED, None, ""),
        "LinkErrorCount": ("Integer", R.LINK_ERRORS, None, ""),
    }
    for name in ("BinningHorizontal", "BinningVertical", "DecimationHorizontal", "DecimationVertical"):
        register = R[name.upper().replace("HORIZONTAL", "_H").replace("VERTICAL", "_V")]
        nodes[name] = ("Integer", register, STREAMING, _tags(Min=1, Max=2))
    for name, command in {
        "AcquisitionStart": Command.START,
        "AcquisitionStop": Command.STOP,
        "TriggerSoftware": Command.TRIGGER,
        "TimestampLatch": Command.LATCH,
        "UserSetLoad": Command.LOAD,
        "UserSetSave": Command.SAVE,
        "DeviceReset": Command.RESET,
    }.items():
        lock = "rRUNNING" if command in (Command.LOAD, Command.SAVE) else None
        nodes[name] = ("Command", R.COMMAND, lock, _tags(CommandValue=command.value))
    return nodes


def _feature(name, kind, source, lock, rest):
    pointer = f"r{source.name}" if isinstance(source, R | Knob) else source
    value = _tags(pValue=pointer) or _tags(Value=0)
    if kind == "Enumeration":
        codes = rest if isinstance(rest, dict) else {entry: code for code, entry in enumerate(rest)}
        entries = (
            f'<EnumEntry Name="{entry}">{_tags(Value=code)}</EnumEntry>' for entry, code in codes.items()
        )
        value, rest = "".join(entries), value
    return f'<{kind} Name="{name}">{_tags(pIsLocked=lock)}{value}{rest}</{kind}>'


def _plumbing():
    nodes = [_register(f"r{word.name}", 8 * word, word in FLOATS) for word in (*Knob, *R)]
    for name in (STREAMING, "ChunkIndex", "LineIndex", "UserIndex"):
        nodes.append(_feature(name, "Integer", None, None, ""))
    for name, first, index in (
        ("ChunkEnables", R.CHUNK_ID, "ChunkIndex"),
        ("LineModes", R.LINE0_MODE, "LineIndex"),
        ("LineSources", R.LINE0_SOURCE, "LineIndex"),
        ("LineInverters", R.LINE0_INVERT, "LineIndex"),
        ("UserValues", R.USER0, "UserIndex"),
    ):
        nodes.append(_register(name, 8 * first, index=index))
    for number, name in enumerate(CHUNKS):
        nodes.append(_register(f"Chunk{name}", 0, is_float=number >= 2, port=f"Port{name}"))
        nodes.append(f'<Port Name="Port{name}">{_tags(ChunkID=f"{0x100 + number:08X}")}</Port>')
    by_link = "0.76 * LINK_SPEED / (WIDTH * HEIGHT * BYTES)"
    rate = f"({by_link} &lt; {1e6 / READOUT_US}) ? {by_link} : {1e6 / READOUT_US}"
    return [
        *nodes,
        _formula("MaxWidth", "SENSOR_WIDTH - OFFSET_X", Knob.SENSOR_WIDTH, R.OFFSET_X),
        _formula("MaxHeight", "SENSOR_HEIGHT - OFFSET_Y", Knob.SENSOR_HEIGHT, R.OFFSET_Y),
        _formula("MaxOffsetX", "SENSOR_WIDTH - WIDTH", Knob.SENSOR_WIDTH, R.WIDTH),
        _formula("MaxOffsetY", "SENSOR_HEIGHT - HEIGHT", Knob.SENSOR_HEIGHT, R.HEIGHT),
        _formula("rBYTES", "((PIXEL_FORMAT &gt;&gt; 16) &amp; 255) / 8", R.PIXEL_FORMAT),
        _formula("MaxRate", rate, Knob.LINK_SPEED, R.WIDTH, R.HEIGHT, "BYTES", kind="SwissKnife"),
        _formula("IspOff", "ISP = 0", R.ISP),
        _formula("RateOff", "RATE_ENABLE = 0", R.RATE_ENABLE),
        '<IntSwissKnife Name="LineIsFixed"><pVariable Name="LINE">LineIndex</pVariable>'
        "<Formula>LINE &lt;&gt; 2</Formula></IntSwissKnife>",
    ]


def _document(nodes):
    return (
        '<?xml version="1.0"?><RegisterDescription xmlns="http://www.genicam.org/GenApi/Version_1_1" '
        'ModelName="Virtual" VendorName="Deglare" StandardNameSpace="None" SchemaMajorVersion="1" '
        'SchemaMinorVersion="1" SchemaSubMinorVersion="0" MajorVersion="1" MinorVersion="0" '
        f'SubMinorVersion="0" ProductGuid="{_GUID}" VersionGuid="{_GUID}"><Category Name="Root"/>\n'
        + "\n".join(nodes)
        + '<Port Name="Device"/></RegisterDescription>'
    )


def camera_xml(kind, without=()):
    specs = _features(kind)
    if "TimestampLatchValue" in without:  # as in older firmware
        specs["Timestamp"] = specs["TimestampLatchValue"]
    features = [_feature(name, *spec) for name, spec in specs.items() if name not in without]
    return _document(features + _plumbing())


def module_xml():
    """For the producer's own modules: harvesters wants a node map from each."""
    modes = ["OldestFirst", "OldestFirstOverwrite", "NewestOnly"]
    return _document([_feature("StreamBufferHandlingMode", "Enumeration", None, None, modes)])
