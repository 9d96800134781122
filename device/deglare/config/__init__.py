"""The configuration file. `Config` holds all its tables."""

from typing import Literal

from pydantic import Field

from deglare.config.camera import CameraConfig
from deglare.config.daemon import CaptureConfig, FramesConfig, ReplayConfig
from deglare.config.device import DeviceConfig
from deglare.config.document import DocumentConfig
from deglare.config.inference import ModelConfig
from deglare.config.lights import LightsConfig
from deglare.config.mqtt import MqttConfig, OutboxConfig
from deglare.config.toml_file import Section


class Config(Section):
    format: Literal[1] = Field(1, description="The version of this file's format.")
    device: DeviceConfig = Field(default_factory=DeviceConfig, description="The kiosk's name and folders.")
    mqtt: MqttConfig = Field(default_factory=MqttConfig, description="The broker, and how to reach it.")
    frames: FramesConfig = Field(default_factory=FramesConfig, description="The live stream.")
    capture: CaptureConfig = Field(
        default_factory=CaptureConfig, description="When a document is captured, and when a transaction ends."
    )
    document: DocumentConfig = Field(default_factory=DocumentConfig, description="How a frame becomes pages.")
    outbox: OutboxConfig = Field(
        default_factory=OutboxConfig, description="The outbox, where captures wait for a subscriber's `ack`."
    )
    camera: CameraConfig = Field(default_factory=CameraConfig, description="The GenICam camera.")
    lights: LightsConfig = Field(default_factory=LightsConfig, description="The LED banks.")
    model: ModelConfig = Field(
        default_factory=ModelConfig,
        description="The model that removes glare, and the back end that runs it.",
    )
    replay: ReplayConfig = Field(
        default_factory=ReplayConfig,
        description="The simulated camera of `deglare run --replay`, which plays back files.",
    )
