"""The camera's output lines. They are pulled up and float high without power, so low means lit."""

from deglare.camera.worker.nodes import Nodes
from deglare.lights.protocol import Drive, LightsError


class CameraOutputs:
    def __init__(self, nodes: Nodes, lines: list[str], inverter: bool, drives_banks: bool) -> None:
        self._nodes, self._lines, self._inverter = nodes, lines, inverter
        self._driven: dict[str, Drive] = {}
        self.lit_by_default = drives_banks and "Line1" in lines
        """Line1 leaves the factory as an output that idles low. Line2 is an input, which floats high."""

    def claim(self) -> bool:
        """Make each line an output that is off, whatever it was before. Says whether any was otherwise."""
        nodes, changed = self._nodes, False
        self._driven.clear()
        for line in self._lines:
            if not nodes.offer("LineSelector", line):
                raise LightsError(
                    f"the camera has no {line}; its lines are {list(nodes.choices('LineSelector'))}: "
                    "correct lights.banks or lights.strobe"
                )
            found = tuple(map(nodes.get, ("LineMode", "LineInverter", "LineSource")))
            changed |= found != ("Output", self._inverter, self._user_output(line))
            nodes.offer("V3_3Enable", False)  # Shares Line2's pin.
            nodes.insist("LineInverter", self._inverter)
            nodes.offer("LineMode", "Output")
            sources = {"ExposureActive", self._user_output(line)}
            if nodes.get("LineMode") != "Output" or not sources <= set(nodes.choices("LineSource")):
                raise LightsError(f"the camera's {line} cannot switch a light: use Line1 or Line2")
            self.drive(line, "off")
        return changed

    def drive(self, line: str, drive: Drive) -> None:
        if self._driven.get(line) == drive:
            return
        nodes, user_output = self._nodes, self._user_output(line)
        if drive != "strobe":
            nodes.set("UserOutputSelector", user_output)
            nodes.set("UserOutputValue", drive == "steady")
        nodes.set("LineSelector", line)
        nodes.set("LineSource", "ExposureActive" if drive == "strobe" else user_output)
        self._driven[line] = drive

    @staticmethod
    def _user_output(line: str) -> str:
        return line.replace("Line", "UserOutput")
