"""The `[frames]` table."""

from pydantic import Field

from deglare.config.section import Section


class FramesConfig(Section):
    scale: float = Field(0.5, ge=0.05, le=1, description="A published frame's size, as a share of full size.")
    quality: int = Field(
        80, ge=10, le=100, description="JPEG quality. It is lowered for a frame that the broker would refuse."
    )
    max_fps: float | None = Field(
        None,
        ge=0,
        examples=[30],
        description="The top rate: by default 30 to a broker on this machine, and 5 to a remote one. "
        "0 publishes no live frames.",
    )

    def top_rate(self, local_broker: bool) -> float:
        if self.max_fps is None:
            return 30 if local_broker else 5
        return self.max_fps
