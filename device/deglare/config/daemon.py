"""The `[frames]`, `[capture]` and `[replay]` tables: what the daemon does with its camera's frames."""

from pydantic import Field

from deglare.config.toml_file import Section


class FramesConfig(Section):
    scale: float = Field(0.5, ge=0.05, le=1, description="A published frame's size, as a share of full size.")
    quality: int = Field(
        80, ge=10, le=100, description="JPEG quality. It is lowered for a frame that the broker would refuse."
    )
    max_fps: float | None = Field(
        None,
        ge=0,
        examples=[30],
        description="The highest frame rate to publish. The default is 30 for a broker on this machine, and"
        " 5 for a remote one. With 0, no live frames are published.",
    )

    def top_rate(self, local_broker: bool) -> float:
        if self.max_fps is None:
            return 30 if local_broker else 5
        return self.max_fps


class CaptureConfig(Section):
    automatic: bool = Field(
        default=True,
        description="Capture each document once it lies still. If false, the kiosk captures only on a "
        "`capture` command.",
    )
    still_s: float = Field(
        default=0.5,
        gt=0,
        le=10,
        description="Seconds for which a document must lie still before it is captured.",
    )
    hand_wait_s: float = Field(
        default=0.5,
        ge=0,
        le=600,
        description="Further seconds to wait for a resting hand to leave. After that the document is "
        "captured with the hand on it, since some passports must be held open.",
    )
    motion_retakes: int = Field(
        default=2,
        ge=0,
        le=10,
        description="How many times a sequence spoiled by movement is taken again before `retake` is "
        "published.",
    )
    transaction_idle_s: float = Field(
        default=120.0,
        gt=0,
        le=86_400,
        description="A transaction ends by itself after this many seconds without a document.",
    )
    transaction_max_s: float = Field(
        default=900.0,
        gt=0,
        le=86_400,
        description="A transaction ends by itself this many seconds after its last `begin`, even if "
        "documents keep coming.",
    )


class ReplayConfig(Section):
    fps: float = Field(30.0, gt=0, le=1000, description="The replayed camera's frame rate.")
    hold_s: float = Field(6.0, gt=0, description="How long each document lies on the platen.")
    gap_s: float = Field(1.5, ge=0, description="How long the platen is empty between two documents.")
