import onnx


def for_cpu(model: onnx.ModelProto) -> onnx.ModelProto:
    return model
