"""The `[outbox]` table."""

from pathlib import Path

from pydantic import Field

from deglare.config.section import Section


class OutboxConfig(Section):
    expiry_s: float = Field(
        300.0, ge=1, le=30 * 86400, description="How long a capture is held if nobody acknowledges it."
    )
    max_captures: int = Field(200, ge=1, le=1000, description="The most captures to hold.")
    max_megabytes: float = Field(256.0, gt=0, description="The most room that they may take.")
    folder: Path | None = Field(
        None,
        examples=["/var/lib/deglare/outbox"],
        description="By default captures are held under `device.runtime_dir`, in RAM, where they outlive a "
        "crash but not a power cut. A folder on a disk outlives both, and stores documents unencrypted.",
    )
