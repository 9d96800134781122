"""NVIDIA's real code, as far as it runs without a GPU, and pycuda's source.

pip fetches each once into .cache/. They are proprietary or large, so they are no dependency of the project.
"""

import os
import platform
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support import require

CACHE = Path(__file__).parents[2] / ".cache" / "nvidia" / sys.implementation.cache_tag
BINDINGS = ("10.3.0", "10.16.1.11", "11.4.0.106")
"""JetPack 6.2's, JetPack 7.2's, and a workstation's."""
RTX = "1.7.1.116"
PYCUDA = "2026.1"

_ENTRY_POINTS = [
    "getNvOnnxParserVersion",
    "getBuilderPluginRegistry",
    "getPluginRegistry",
    "initLibNvInferPlugins",
    *(f"createInfer{what}_INTERNAL" for what in ("Builder", "Refitter", "Runtime")),
    *(f"createNvOnnxParser{what}_INTERNAL" for what in ("", "Refitter")),
]


def run_with_bindings(version, script, *arguments):
    """Run `script` with `tensorrt` being the real bindings, over libraries in which every call gives null."""
    folder = _wheels(f"tensorrt-cu12-bindings=={version}")
    with tempfile.TemporaryDirectory() as libraries:
        source = "".join(f"void *{name}(void) {{ return 0; }}\n" for name in _ENTRY_POINTS)
        first, *others = (
            Path(libraries, f"lib{name}.so.{version.split('.')[0]}")
            for name in ("nvinfer", "nvonnxparser", "nvinfer_plugin")
        )
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-", "-o", first], input=source, text=True, check=True
        )
        for other in others:
            other.symlink_to(first)
        return _run("tensorrt_bindings", folder, script, arguments, LD_LIBRARY_PATH=libraries)


def run_with_rtx(script, *arguments):
    """Run `script` with `tensorrt` being TensorRT for RTX, whose parser and builder need no GPU."""
    folder = _wheels(f"tensorrt-rtx-cu13-libs=={RTX}", f"tensorrt-rtx-cu13-bindings=={RTX}")
    return _run("tensorrt_rtx_libs, tensorrt_rtx_bindings", folder, script, arguments)


def pycuda_wrapper_source():
    """The C++ file that gives `pycuda.driver` its names."""
    # pip reads a source package's metadata by running its setup, but compiles nothing.
    folder = _pip(f"pycuda-{PYCUDA}", "download", "--no-binary=pycuda", f"pycuda=={PYCUDA}", "--dest")
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        return archive.extractfile(f"pycuda-{PYCUDA}/src/wrapper/wrap_cudadrv.cpp").read().decode()


def _wheels(*requirements):
    require(platform.machine() == "x86_64", "x86-64, for which NVIDIA publishes these wheels")
    return _pip(
        requirements[0].replace("==", "-"), "install", "--only-binary=:all:", *requirements, "--target"
    )


def _pip(name, *arguments):
    folder = CACHE / name
    if not folder.is_dir():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            draft = Path(scratch, name)
            command = [sys.executable, "-m", "pip", *arguments, draft, "--no-deps", "--quiet"]
            pip = subprocess.run(command, capture_output=True, text=True)
            require(pip.returncode == 0, f"{name}, which pip could not fetch: {pip.stderr[-300:]}")
            if not folder.is_dir():
                draft.rename(folder)
    return folder


def _run(modules, folder, script, arguments, **environment):
    """In a process of its own, since no two versions can be loaded together."""
    prelude = f"import sys\nimport {modules} as trt\nsys.modules['tensorrt'] = trt\n"
    done = subprocess.run(
        [sys.executable, "-c", prelude + script, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(folder), **environment},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout
