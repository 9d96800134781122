#!/usr/bin/env bash
# install.sh's Python steps: a virtual environment with Deglare in it, and the locked versions of the rest.
# Usage: kiosk-environment.sh PYTHON FOLDER jetpack6|jetpack7|PROCESSOR [PIP'S OPTIONS]
set -euo pipefail
python=${1:?a Python} folder=${2:?a folder} target=${3:?a target}
project=$(dirname "$(dirname "$(readlink -f "$0")")")
lock=$project/firmware_config/locks/$target.txt extras=kiosk
[[ $target != jetpack* ]] || extras+=,gpu

# TensorRT and systemd's module come from apt, and belong to the system's Python.
[[ -x $folder/bin/pip ]] || "$python" -m venv --system-site-packages "$folder"
if [[ -e $lock ]]; then
    install -m 644 "$lock" "$folder/lock.txt"
    # As variables they reach the environments in which pip builds, too. Older pips know only the first.
    export PIP_CONSTRAINT=$folder/lock.txt PIP_BUILD_CONSTRAINT=$folder/lock.txt
else
    echo "No versions are locked for $target, so pip takes the newest that fit."
fi
export PATH=/usr/local/cuda/bin:$PATH PYTHONNOUSERSITE=1
pip=("$folder/bin/python" -m pip install --quiet --prefer-binary --disable-pip-version-check --no-warn-conflicts "${@:4}")
# Ubuntu 22.04's pip lets the system's packages into a build, where an old `packaging` breaks hatchling.
"${pip[@]}" 'pip>=23.1'
"${pip[@]}" "${project}[$extras]"
