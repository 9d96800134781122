"""Our TensorRT and pycuda code against the real things, as far as that goes without a GPU."""

import ast
import inspect
import json
import re
from pathlib import Path

import pytest

import deglare.inference
from deglare.inference.store import KINDS, shipped
from tests.inference import nvidia

DESCRIBE = """
import functools, json
def doc(name):
    try:
        return functools.reduce(getattr, name.split("."), trt).__doc__ or ""
    except AttributeError:
        return None
print(json.dumps({name: doc(name) for name in sys.argv[1:]}))
"""

BUILD = """
from pathlib import Path
from deglare.inference.bundle import read_bundle
from deglare.inference.engine import build_plan, sizes_for
bundle = read_bundle(Path(sys.argv[1]))
for precision, shape in ("fp16", (1, 1)), ("fp32", (1, 1)), ("fp16", (1000, 3000)):
    print(len(build_plan(bundle.graph(precision), sizes_for(shape, bundle))))
for precision in ("fp16", "fp32") if bundle.live else ():
    print(len(build_plan(bundle.live.graph(precision), sizes_for((1, 1), bundle.live))))
"""

REFUSED = """
from deglare.errors import ModelError
from deglare.inference.engine import Sizes, build_plan
try:
    build_plan(b"not a model", Sizes((16, 16), (2048, 2448)))
except ModelError as error:
    print(error)
"""


def public_names(owner, prefix=""):
    """What a double defines, as dotted names."""
    for name, value in vars(owner).items():
        module = getattr(value, "__module__", None)
        imported = not prefix and module != owner.__name__
        if not imported and (not name.startswith("_") or name in ("__init__", "__int__")):
            yield prefix + name, value
            if inspect.isclass(value):
                yield from public_names(value, f"{prefix}{name}.")


def names_in_our_code(alias):
    """Every `alias.a.b`, so that a line that no test reaches is covered too."""
    trees = (ast.parse(path.read_text()) for path in Path(deglare.inference.__file__).parent.glob("*.py"))
    chains = (
        ast.unparse(node) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Attribute)
    )
    return {chain.partition(".")[2] for chain in chains if re.fullmatch(rf"{alias}(\.\w+)+", chain)}


@pytest.mark.parametrize("version", nvidia.BINDINGS)
def test_every_tensorrt_name_and_signature_that_we_use_is_real(fake, version):
    double = dict(public_names(fake.tensorrt))
    used = names_in_our_code("trt")
    assert "MemoryPoolType.WORKSPACE" in used and "IExecutionContext.execute_async_v3" in double
    docs = json.loads(nvidia.run_with_bindings(version, DESCRIBE, *used, *double, "Builder.build_engine"))
    assert [name for name, doc in docs.items() if doc is None] == ["Builder.build_engine"]
    for name, function in double.items():
        if inspect.isfunction(function) and not re.match(r"I\w+\.__init__", name):  # TensorRT makes those
            signatures = re.findall(r"\w+\((self: .*)\) ->", docs[name])
            real = [re.findall(r"(?:^|, )(\w+): ", each) for each in signatures]
            ours = list(inspect.signature(function).parameters)
            assert any(each[: len(ours)] == ours for each in real), f"{name}{ours} is not among {real}"


@pytest.mark.parametrize("version", nvidia.BINDINGS)
def test_real_bindings_without_a_gpu_give_an_error_and_no_crash(version):
    assert "cannot start its builder" in nvidia.run_with_bindings(version, REFUSED)


def test_every_pycuda_name_that_we_use_is_in_its_source(fake):
    source = nvidia.pycuda_wrapper_source()
    names = {*dict(public_names(fake.driver)), *names_in_our_code("cuda")}
    assert {"Stream.wait_for_event", "memcpy_dtoh_async", "event_flags.BLOCKING_SYNC"} <= names
    for name in names:
        owner, _, member = name.partition(".")
        # A class's members follow its name, up to the end of that statement.
        start = re.search(rf'"{owner}"|DEF_SIMPLE_FUNCTION\w*\({owner}\b|DECLARE_EXC\({owner}\b', source)
        assert start, name
        if member and member != "__init__":
            block = re.search(rf'py::(class|enum)_<[^;]*?\("{owner}".*?\n\s*;', source, re.DOTALL)[0]
            assert re.search(rf'"{member}"|DEF_SIMPLE_METHOD\w*\({member}\b', block), name


@pytest.mark.parametrize("kind", KINDS)
def test_nvidias_parser_and_builder_accept_each_shipped_model(kind):
    sizes = nvidia.run_with_rtx(BUILD, shipped(kind)).split()
    assert len(sizes) == (5 if kind == "mosaic" else 3) and all(int(size) > 50_000 for size in sizes)


def test_the_real_parsers_complaint_reaches_the_user():
    assert re.search("cannot parse the model: .*MODEL_DESERIALIZE_FAILED", nvidia.run_with_rtx(REFUSED))
