#!/usr/bin/env bash
# Install the Debian or Ubuntu packages that the demo or the tests need and this machine lacks.
# Usage: system-packages.sh demo|test
set -euo pipefail

wanted=(python3-venv fonts-dejavu-core)
if [ "${1:?demo or test}" = test ]; then
    # A seed picks among the installed fonts, so the tests' scenes need all of these.
    wanted+=(
        fonts-dejavu-extra fonts-freefont-ttf fonts-wqy-microhei libfribidi0
        fonts-liberation fonts-ocr-b fonts-urw-base35 gcc git libc6-dev libsystemd-dev mmdebstrap mosquitto
        mosquitto-clients openssl pkg-config python3-dev shellcheck systemd tesseract-ocr tesseract-ocr-eng
        libc6-arm64-cross libstdc++6-arm64-cross node-mqtt ocrmypdf prometheus qemu-user rabbitmq-server
    )
    command -v node >/dev/null || wanted+=(nodejs)
    # Ubuntu has Chromium only as a snap. Without a browser, the viewer's tests skip.
    if grep -qx ID=debian /etc/os-release; then wanted+=(chromium); fi
fi

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu; see that you have the likes of: ${wanted[*]}" >&2
    exit 0
fi

missing=()
for package in "${wanted[@]}"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing ${missing[*]}"
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
    echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
    # The demo can do with Pillow's own font, and with a Python that has venv from elsewhere.
    [ "$1" = demo ] && exit 0
    exit 1
fi
"${as_root[@]}" apt-get update -qq

# These packages would start servers on every interface. The tests run their own, on loopback.
units=()
for package in "${missing[@]}"; do
    case $package in
    mosquitto | prometheus) units+=("$package.service") ;;
    rabbitmq-server) units+=(rabbitmq-server.service epmd.service epmd.socket) ;;
    esac
done
if [ -d /run/systemd/system ] && [ ${#units[@]} -gt 0 ]; then
    "${as_root[@]}" systemctl --quiet mask --runtime "${units[@]}"
    trap '"${as_root[@]}" systemctl --quiet unmask --runtime "${units[@]}"
        "${as_root[@]}" systemctl --quiet disable "${units[@]}"' EXIT
fi
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
