"""The `[replay]` table."""

from pydantic import Field

from deglare.config.section import Section


class ReplayConfig(Section):
    fps: float = Field(30.0, gt=0, le=1000, description="The replayed camera's frame rate.")
    hold_s: float = Field(6.0, gt=0, description="How long each document lies on the platen.")
    gap_s: float = Field(1.5, ge=0, description="How long the platen is empty between two documents.")
