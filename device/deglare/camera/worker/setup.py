"""Puts a camera into a known, linear state. Its settings outlast whoever made them."""

import re

from deglare.camera.ipc import CameraFault, Setup
from deglare.camera.ring import MAX_FRAME_BYTES
from deglare.camera.worker.nodes import Nodes
from deglare.camera.worker.output_lines import CameraOutputs
from deglare.config.camera import CameraConfig
from deglare.sensor import Sensor

WHOLE_CELLS = {
    "BinningHorizontal": 1,
    "BinningVertical": 1,
    "DecimationHorizontal": 1,
    "DecimationVertical": 1,
    "ReverseX": False,
    "ReverseY": False,
    "OffsetX": 0,
    "OffsetY": 0,
}
"""Any other value changes or erases the pattern of polarizers."""

LINEAR = {
    "ExposureAuto": "Off",
    "ExposureMode": "Timed",
    "GainAuto": "Off",
    "GammaEnable": False,
    "LUTEnable": False,
    "SharpeningEnable": False,
    "IspEnable": False,
}

_OWN_SET = "UserSet1"


def set_up(nodes: Nodes, outputs: CameraOutputs, config: CameraConfig) -> Setup:
    outputs.claim()
    nodes.attempt("AcquisitionStop")
    nodes.offer("SequencerMode", "Off")
    _load_defaults(nodes, outputs)
    for name, value in WHOLE_CELLS.items():
        nodes.insist(name, value)
    sensor, pixel_format = _set_format(nodes, config)
    shape = _set_region(nodes, config)
    for name, setting in LINEAR.items():
        nodes.insist(name, setting)
    if not nodes.has("GammaEnable"):
        nodes.offer("Gamma", 1.0)
    nodes.offer("BlackLevel", 0.0)
    gain_db = nodes.set_nearest("Gain", config.gain_db) or 0.0
    nodes.set_nearest("ExposureTime", 100)  # A long exposure would lower the rate's limit.
    can_trigger = _set_trigger(nodes, config)
    chunks = _set_chunks(nodes, config.chunks)
    nodes.offer("AcquisitionFrameRateEnable", True)
    top_fps = nodes.limits("AcquisitionFrameRate")[1] if nodes.has("AcquisitionFrameRate") else 10
    fps = nodes.set_nearest("AcquisitionFrameRate", config.fps) or top_fps
    return Setup(
        sensor=sensor,
        shape=shape,
        pixel_format=pixel_format,
        pixel_bytes=config.bits // 8,
        gain_db=gain_db,
        fps=fps,
        readout_s=1 / top_fps,
        can_trigger=can_trigger,
        can_overlap=can_trigger and nodes.get("TriggerOverlap") in ("ReadOut", "PreviousFrame"),
        formats=nodes.choices("PixelFormat"),
        chunks=chunks,
    )


def _load_defaults(nodes: Nodes, outputs: CameraOutputs) -> None:
    """Defaults that light a bank are saved once with its line off, for every later start and power-up."""
    if not outputs.lit_by_default:
        _load(nodes, outputs, "Default")
    elif nodes.has("UserSetSave") and _OWN_SET in nodes.choices("UserSetDefault"):
        if nodes.get("UserSetDefault") == _OWN_SET and not _load(nodes, outputs, _OWN_SET):
            return
        _load(nodes, outputs, "Default")
        nodes.insist("UserSetSelector", _OWN_SET)
        nodes.execute("UserSetSave")
        nodes.insist("UserSetDefault", _OWN_SET)


def _load(nodes: Nodes, outputs: CameraOutputs, user_set: str) -> bool:
    """Says whether the set had left a line other than we need it."""
    if nodes.offer("UserSetSelector", user_set):
        nodes.attempt("UserSetLoad")
    return outputs.claim()


def _set_format(nodes: Nodes, config: CameraConfig) -> tuple[Sensor, str]:
    offered = nodes.choices("PixelFormat")
    polarizing = [name for name in offered if "Polarize" in name]
    if polarizing and (colour := [name for name in offered if "Bayer" in name]):
        raise CameraFault(
            "camera_unsupported",
            f"this is a colour polarization camera (it offers {colour[0]}), which Deglare does not support: "
            "use a mono one, such as the BFS-U3-51S5P",
        )
    polarized = config.sensor == "polarized" or (config.sensor == "auto" and bool(polarizing))
    # The raw mosaic is FLIR's Polarized8 and Lucid's PolarizeMono8. Other polarized formats are computed.
    raw = [name for name in polarizing if re.fullmatch(f"[A-Za-z]*Polarized?(Mono)?{config.bits}", name)]
    if not (usable := [name for name in [*raw * polarized, f"Mono{config.bits}"] if name in offered]):
        raise CameraFault(
            "camera_unsupported",
            f"the camera offers {', '.join(offered)}, but no raw {config.bits}-bit format: "
            "change camera.bits",
        )
    nodes.offer("AdcBitDepth", "Bit10" if config.bits == 8 else "Bit12")  # 12 bits cost frame rate.
    nodes.insist("PixelFormat", usable[0])
    depth = nodes.get("AdcBitDepth") if config.bits == 16 else None
    bits = int(depth.removeprefix("Bit")) if depth else None
    return Sensor("polarized" if polarized else "mono", config.layout, bits), usable[0]


def _set_region(nodes: Nodes, config: CameraConfig) -> tuple[int, int]:
    full_width, full_height = nodes.limits("Width")[1], nodes.limits("Height")[1]
    x, y, width, height = config.roi or (0, 0, full_width, full_height)
    for name, value in {"Width": width, "Height": height, "OffsetX": x, "OffsetY": y}.items():
        nodes.offer(name, value)
        if (nodes.get(name) or 0) != value:
            step = f", with {name} in steps of {nodes.step(name)}" if nodes.has(name) else ""
            raise CameraFault(
                "camera_unsupported",
                f"the camera refuses {name} = {value}: keep camera.roi within "
                f"{full_width}×{full_height}{step}",
            )
    if width * height * config.bits // 8 > MAX_FRAME_BYTES:
        raise CameraFault(
            "camera_unsupported",
            f"{width}×{height} frames are over the limit of {MAX_FRAME_BYTES >> 20} MB: set camera.roi",
        )
    return height, width


def _set_trigger(nodes: Nodes, config: CameraConfig) -> bool:
    nodes.offer("AcquisitionMode", "Continuous")
    nodes.insist("TriggerMode", "Off")
    nodes.offer("TriggerSelector", "FrameStart")
    nodes.insist("TriggerMode", "Off")  # Each selector has its own.
    can_trigger = nodes.offer("TriggerSource", "Software")
    nodes.offer("TriggerOverlap", "ReadOut")
    if config.trigger == "software" and not can_trigger:
        raise CameraFault(
            "camera_unsupported", 'the camera has no software trigger: set camera.trigger = "free"'
        )
    return can_trigger


def _set_chunks(nodes: Nodes, wanted: bool) -> bool:
    active = (
        wanted
        and nodes.offer("ChunkModeActive", True)
        and nodes.offer("ChunkSelector", "ExposureTime")
        and nodes.offer("ChunkEnable", True)
    )
    if not active:
        nodes.offer("ChunkModeActive", False)
    return active
