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
from deglare.inference.bundle import INPUT, OUTPUT, SIDES

OPSET = 17


class EightBit(nn.Module):
    """The network between uint8 frames. TensorRT allows uint8 only at a graph's two ends."""

    def __init__(self, network: nn.Module, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).to(dtype)
        self.network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        self.dtype = dtype
        self.eval()

    def forward(self, frame: Tensor) -> Tensor:
        return self.network(frame.to(self.dtype)).clamp(0, 255).round().to(torch.uint8)

    @torch.inference_mode()
    def clean(self, image: Grey) -> Grey:
        return self(torch.from_numpy(image)[None, None])[0, 0].numpy()


def trace(network: EightBit, multiple: int) -> onnx.ModelProto:
    """What the network computes in fp32 whatever its input's type, such as its statistics, stays in fp32."""
    example = torch.zeros(1, 1, 5 * multiple, 7 * multiple, dtype=torch.uint8)
    free = dict(enumerate(SIDES, start=2))
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a size may have been frozen, which the checks would catch
        try:
            # The newer exporter unrolls each LSTM while it traces: half a minute a graph, against a second.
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
    return onnxscript.optimizer.optimize(onnx.load_from_string(file.getvalue()))
