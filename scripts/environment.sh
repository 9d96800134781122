#!/usr/bin/env bash
# Make a virtual environment with this checkout installed in it.
# Usage: environment.sh PYTHON FOLDER demo|dev
set -euo pipefail
python=${1:?a Python} folder=${2:?a folder} extra=${3:?demo or dev}
torch=torch==2.13.0

[ -x "$folder/bin/pip" ] || "$python" -m venv "$folder"
pip=("$folder/bin/python" -m pip install --quiet)
"${pip[@]}" 'pip>=23.1'
if [ "$extra" = dev ] && ! command -v nvidia-smi >/dev/null; then
    # PyPI's torch brings gigabytes of CUDA. Take the CPU build: from pip's own wheel folders, or PyTorch's.
    "${pip[@]}" --no-deps --no-index "$torch+cpu" 2>/dev/null ||
        "${pip[@]}" --no-deps --index-url https://download.pytorch.org/whl/cpu "$torch"
fi
"${pip[@]}" --editable ".[$extra]"
if [ "$extra" = dev ]; then
    "${pip[@]}" --no-deps polanalyser  # the benchmark's peer; its own OpenCV would replace the headless one
fi
