#!/usr/bin/env bash
# Make a virtual environment with this checkout installed in it.
# Usage: environment.sh PYTHON FOLDER demo|dev|gpu
set -euo pipefail
python=${1:?a Python} folder=${2:?a folder} extra=${3:?demo, dev or gpu}
torch=torch==2.13.0

venv=("$python" -m venv "$folder")
[ "$extra" != gpu ] || venv+=(--system-site-packages) # a Jetson's TensorRT belongs to the system's Python
[ -x "$folder/bin/pip" ] || "${venv[@]}"
pip=("$folder/bin/python" -m pip install --quiet --prefer-binary)
"${pip[@]}" 'pip>=23.1'

case $extra in
demo)
    "${pip[@]}" --editable '.[demo]'
    ;;
dev)
    if ! command -v nvidia-smi >/dev/null; then
        # PyPI's torch brings gigabytes of CUDA. Take the CPU build: from pip's own wheel folders, or PyTorch's.
        "${pip[@]}" --no-deps --no-index "$torch+cpu" 2>/dev/null ||
            "${pip[@]}" --no-deps --index-url https://download.pytorch.org/whl/cpu "$torch"
    fi
    "${pip[@]}" --editable '.[dev]'
    "${pip[@]}" --no-deps polanalyser # the benchmark's peer; its own OpenCV would replace the headless one
    ;;
gpu)
    also=(hypothesis pytest pytest-timeout)
    [ -e /etc/nv_tegra_release ] || also+=('tensorrt>=10.3,<12')
    grep -qs '^# R36' /etc/nv_tegra_release && also+=(--constraint firmware_config/locks/jetpack6.txt) # for numpy 1
    PATH=/usr/local/cuda/bin:$PATH "${pip[@]}" --editable '.[gpu]' "${also[@]}"
    ;;
esac
