"""From a torch network to an ONNX graph that takes and returns 8-bit frames of any size."""

import copy
import io
import warnings

import onnx
import onnxscript.optimizer
import torch
from torch import Tensor, nn

from deglare.errors import ModelError
from deglare.frames import Grey
from deglare.inference.bundle import INPUT, OUTPUT, SIDES, Graph
from deglare.inference.padding import from_tensor, to_tensor
from deglare_export.unrolling import unroll_lstms
from deglare_training.network import HighlightRNet
from deglare_training.network.lean_ends import LeanEnds
from deglare_training.network.lean_trunk import Join

OPSET = 17
_LARGEST_WEIGHTS = 1 << 22
"""Arithmetic on up to this many weights is done once, at export."""


class EightBit(nn.Module):
    """The network as one of a bundle's graphs computes it, between uint8 frames."""

    def __init__(self, network: HighlightRNet, which: Graph) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)
        self.network.use_int8(which == "int8")
        self.network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        self._dtype = torch.float16 if which == "fp16" else torch.float32
        for_gpu = which in ("fp32", "fp16")
        # TensorRT allows uint8 only at a graph's two ends.
        self._takes_bytes = network.takes_bytes and not for_gpu
        if for_gpu:
            unroll_lstms(self.network)
            for each in self.network.modules():
                if isinstance(each, LeanEnds | Join):
                    each.for_gpu = True
        self.to(self._dtype).eval()

    def forward(self, frame: Tensor) -> Tensor:
        if self._takes_bytes:
            return self.network(frame)
        return self.network(frame.to(self._dtype)).clamp(0, 255).round().to(torch.uint8)

    @torch.inference_mode()
    def clean(self, image: Grey) -> Grey:
        return from_tensor(self(torch.from_numpy(to_tensor(image, image.shape))).numpy(), image.shape)


def trace(network: EightBit) -> onnx.ModelProto:
    """What the network computes in fp32 whatever its input's type, such as its statistics, stays in fp32."""
    multiple, channels = network.network.multiple, network.network.config.channels
    example = torch.zeros(1, channels, 5 * multiple, 7 * multiple, dtype=torch.uint8)
    free = dict(enumerate(SIDES, start=2))
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a size may have been frozen, which the checks would catch
        try:
            # The newer exporter takes half a minute for a graph, against a second.
            torch.onnx.export(
                network,
                (example,),
                file,  # type: ignore[arg-type]
                input_names=[INPUT],
                output_names=[OUTPUT],
                opset_version=OPSET,
                dynamic_axes={INPUT: free, OUTPUT: free},
                dynamo=False,
            )
        except RuntimeError as error:
            raise ModelError(f"torch cannot export the network: {str(error).splitlines()[0]}") from error
    traced = onnx.load_from_string(file.getvalue())
    return onnxscript.optimizer.optimize(
        traced, input_size_limit=_LARGEST_WEIGHTS, output_size_limit=_LARGEST_WEIGHTS
    )
