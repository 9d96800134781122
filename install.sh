#!/bin/bash
# Installs, upgrades or removes the Deglare service. docs/deploy.md describes what goes where.
set -euo pipefail
shopt -s inherit_errexit
umask 022
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive

SOURCE=$(dirname "$(readlink -f "$0")")
readonly SOURCE OPT=/opt/deglare ETC=/etc/deglare UNITS=/etc/systemd/system
readonly CONFIG=$ETC/deglare.toml SUBSCRIBERS=(frame-reader capture-reader operator)

broker="" username="" password_file="" ca_file="" allow_unencrypted="" wheels="" verify="" action=install
python=/usr/bin/python3 jetpack=""
# What `finish` has to undo.
new_release="" old_release="" switched="" adding_mosquitto=""

usage() {
    cat <<'END'
Usage: sudo ./install.sh [OPTIONS]

Installs Deglare as a service, with an MQTT broker of its own on loopback. Run again, it upgrades,
and keeps the configuration, calibration and models.

  --broker URL                use this broker instead: mqtts://HOST:PORT or mqtt://HOST:PORT
  --username NAME             with --broker: the kiosk's account there
  --password-file FILE        with --broker: holds its password
  --ca-file FILE              with --broker: the authority that signed the broker's certificate
  --allow-unencrypted-remote  with --broker: accept mqtt:// to another machine
  --wheels DIR                take Python packages from this folder, not from the network
  --python PROGRAM            a Python 3.10 to 3.14, where the system's is another
  --verify PROGRAM            run it once the service is up; if it fails, put the old version back
  --uninstall                 remove the program and services; keep configuration, calibration and models
  --purge                     remove those too

Example: sudo ./install.sh --broker mqtts://mqtt.example.com --username kiosk --password-file password.txt
END
}

step() { echo "==> $*"; }
die() { echo "install.sh: $*" >&2 && exit 1; }

parse_arguments() {
    while (($#)); do
        [[ $1 == --*=* ]] && set -- "${1%%=*}" "${1#*=}" "${@:2}"
        case $1 in
        --broker | --username | --password-file | --ca-file | --wheels | --python | --verify)
            [[ -n ${2:-} ]] || die "$1 needs a value"
            local name=${1#--}
            printf -v "${name//-/_}" %s "$2"
            shift
            ;;
        --allow-unencrypted-remote) allow_unencrypted=true ;;
        --uninstall | --purge) action=${1#--} ;;
        -h | --help) usage && exit ;;
        *) die "unknown option $1; see --help" ;;
        esac
        shift
    done
    # These two are written into the configuration between quotes.
    [[ $broker =~ ^((mqtts?|wss?)://[][A-Za-z0-9._:-]+(/[A-Za-z0-9._/-]*)?)?$ ]] ||
        die "write --broker as mqtts://HOST:PORT or mqtt://HOST:PORT, with no name or password in it"
    [[ $username != *[\'[:cntrl:]]* ]] || die "--username cannot hold a quote or a control character"
    [[ -n $broker || -z $username$password_file$ca_file$allow_unencrypted ]] || die "those options need --broker"
    [[ -z $wheels || -d $wheels ]] || die "$wheels is not a folder"
    [[ -z $verify ]] || command -v "$verify" >/dev/null || die "$verify is not a program that can be run"
    for file in "$password_file" "$ca_file"; do
        [[ -z $file || -r $file ]] || die "cannot read $file"
    done
}

# Packages, and the Python environment

find_jetpack() {
    [[ -e /etc/nv_tegra_release ]] || return 0
    local release=0 revision=0
    [[ ! $(head -n 1 /etc/nv_tegra_release) =~ ^#\ R([0-9]+).*REVISION:\ ([0-9]+) ]] ||
        release=${BASH_REMATCH[1]} revision=${BASH_REMATCH[2]}
    # JetPack 6.0, which is R36.3, has a TensorRT that cannot build the model.
    ((release > 36 || (release == 36 && revision >= 4))) ||
        die "this Jetson has Jetson Linux R$release.$revision, and Deglare needs R36.4 (JetPack 6.1) or later: upgrade it first"
    [[ $python == /usr/bin/python3 ]] || die "leave out --python: a Jetson's TensorRT belongs to the system's Python"
    jetpack=$((release == 36 ? 6 : 7))
}

has_package() { [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }
wants_own_broker() { [[ -d $ETC/broker || (! -e $CONFIG && -z $broker) ]]; }

install_packages() {
    # The third brings libpython, which GenICam's module needs, under a name that no release changes.
    local wanted=(python3-venv python3-systemd libpython3-dev) missing=() package
    [[ $python == /usr/bin/python3 ]] || wanted=(gcc libc6-dev libsystemd-dev pkg-config)
    wants_own_broker && wanted+=(mosquitto mosquitto-clients)
    if [[ -n $jetpack ]]; then
        wanted+=(python3-dev g++ make) # pycuda is built from source
        "$python" -c 'import tensorrt' 2>/dev/null && [[ -e /usr/local/cuda/include/curand.h ]] ||
            wanted+=(nvidia-jetpack)
        ((jetpack == 6)) && wanted+=(nvidia-l4t-dla-compiler)
    fi
    for package in "${wanted[@]}"; do
        has_package "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    step "Installing ${missing[*]}"
    # The package would start a second broker, open to every local user and writing its queues to disk.
    if [[ " ${missing[*]} " == *" mosquitto "* ]] && ! systemctl cat mosquitto.service &>/dev/null; then
        adding_mosquitto=yes
        systemctl --quiet mask --runtime mosquitto.service 2>/dev/null
    fi
    apt-get -qq update || echo "Going on with the package lists that are here."
    apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}" >/dev/null
    retire_stock_broker
}

retire_stock_broker() {
    [[ -n $adding_mosquitto ]] || return 0
    systemctl --quiet unmask --runtime mosquitto.service
    systemctl --quiet disable mosquitto.service || true # absent, if apt failed
    adding_mosquitto=""
}

check_python() {
    "$python" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 14))' ||
        die "$python is not Python 3.10 to 3.14; install one outside /home and /root, and name it with --python"
}

# Each release has an environment of its own, so the running one is untouched until the new one is whole.
build_release() {
    step "Building the environment${jetpack:+ (pycuda takes some minutes)}"
    mkdir -p $OPT/releases
    new_release=$(mktemp -d "$OPT/releases/$(date -u +%Y%m%d-%H%M%S)-XXX")
    chmod 755 "$new_release"
    local target=${jetpack:+jetpack$jetpack}
    bash "$SOURCE/scripts/kiosk-environment.sh" "$python" "$new_release" "${target:-$(uname -m)}" \
        ${wheels:+--no-index --find-links "$wheels"}
    cp -r --no-preserve=mode "$SOURCE/firmware_config" "$new_release"
    # The daemon would start without the camera's module, and only then report a fault.
    as_service python -c "import genicam.gentl${jetpack:+, tensorrt, pycuda.driver}" ||
        die "a module that the kiosk needs does not load; see above"
    version=$(as_service deglare --version)
}

as_service() { (cd / && runuser -u deglare -- "$new_release/bin/$1" "${@:2}"); }

# Accounts and configuration

add_user() {
    id "$1" &>/dev/null && return
    groupadd --system --force "$1"
    useradd --system --gid "$1" --home-dir "$2" --no-create-home --shell /usr/sbin/nologin "$1"
}

add_service_user() {
    add_user deglare /var/lib/deglare
    local group
    for group in video render gpio flirimaging; do
        groupadd --system --force $group
        usermod --append --groups $group deglare
    done
}

free_port() {
    local first=1883
    # A broker that is stopped just now will want its port at the next boot.
    systemctl --quiet is-enabled mosquitto.service 2>/dev/null && first=1884
    "$python" - $first <<'END'
import contextlib, socket, sys
for port in range(int(sys.argv[1]), 2000):
    with contextlib.suppress(OSError):
        socket.create_server(("", port)).close()
        print(port)
        break
END
}

# Passwords pass through files and shell builtins only, so that none shows in the process list.
create_broker() {
    step "Setting up the broker"
    local draft=$ETC/broker.new port account
    port=$(free_port)
    add_user deglare-broker /nonexistent
    rm -rf $draft
    install -d -m 700 $draft
    install -d $ETC/accounts
    cp "$new_release/firmware_config/broker/acl" $draft
    sed "s/^listener 1883 /listener $port /" "$new_release/firmware_config/broker/mosquitto.conf" >$draft/mosquitto.conf
    for account in kiosk "${SUBSCRIBERS[@]}"; do
        "$python" -c 'import secrets; print(secrets.token_hex(16))' | store_password "$account"
        echo "$account:$(<"$ETC/secrets/$account.password")"
    done >$draft/passwords
    chmod 600 $draft/*
    mosquitto_passwd -U $draft/passwords
    for account in "${SUBSCRIBERS[@]}"; do
        printf '%s\n' '[mqtt]' "broker = 'mqtt://127.0.0.1:$port'" "username = '$account'" \
            "password_file = '$ETC/secrets/$account.password'" >"$ETC/accounts/$account.toml"
    done
    chown -R deglare-broker: $draft
    mv -T $draft $ETC/broker
}

store_password() {
    local file=$ETC/secrets/$1.password
    install -d $ETC/secrets
    (umask 077 && cat >"$file")
    [[ $1 != kiosk ]] || { chgrp deglare "$file" && chmod 640 "$file"; }
}

# Prints the keys of the kiosk's [mqtt] table, and puts in place the files that they name.
broker_settings() {
    if [[ -z $broker ]]; then
        sed '1d; s/operator/kiosk/' $ETC/accounts/operator.toml
        return
    fi
    echo "broker = '$broker'"
    [[ -z $username ]] || echo "username = '$username'"
    [[ -z $allow_unencrypted ]] || echo "allow_unencrypted_remote = true"
    if [[ -n $password_file ]]; then
        store_password kiosk <"$password_file"
        echo "password_file = '$ETC/secrets/kiosk.password'"
    fi
    if [[ -n $ca_file ]]; then
        install -m 644 "$ca_file" $ETC/broker-ca.pem
        echo "ca_file = '$ETC/broker-ca.pem'"
    fi
}

# Prints the default configuration, with these keys in its [mqtt] table.
write_config() {
    as_service python - "$new_release/firmware_config/deglare.toml" "$1" <<'END'
import pathlib, sys, tomlkit
config = tomlkit.parse(pathlib.Path(sys.argv[1]).read_text(encoding="utf-8"))
settings, table = tomlkit.parse(sys.argv[2]), tomlkit.table()
for _, line in config["mqtt"].value.body:
    key = line.as_string().removeprefix("# ").partition(" = ")[0]
    if key in settings:  # it takes the place of its commented-out default
        table.add(key, settings[key])
    else:
        table.add(line)
config["mqtt"] = table
sys.stdout.buffer.write(config.as_string().encode())
END
}

# Prints the broker's address and the device id, if the new release accepts the file.
read_config() {
    as_service python - "$1" <<'END'
import pathlib, sys
from deglare.config.load import load_config
from deglare.errors import DeglareError
from deglare.mqtt.connection import make_client
try:
    config = load_config(pathlib.Path(sys.argv[1]))
    if sys.argv[1].endswith(".new"):  # an older file may name systemd credentials, which only the service sees
        make_client(config.mqtt)
except DeglareError as error:
    sys.exit(f"install.sh: {error}")
print(config.mqtt.broker, config.device.id)
END
}

configure() {
    local file=$CONFIG settings
    install -d $ETC
    if [[ ! -e $CONFIG ]]; then
        [[ -n $broker || -d $ETC/broker ]] || create_broker
        file=$CONFIG.new
        settings=$(broker_settings)
        write_config "$settings" >$file
    elif [[ -n $username$password_file$ca_file ]]; then
        echo "Keeping the account and certificate that $CONFIG names; to change them, edit it."
    fi
    settings=$(read_config $file)
    read -r configured_broker device_id <<<"$settings"
    [[ -z $broker || $broker == "$configured_broker" ]] ||
        die "this kiosk is set up for $configured_broker; to move it, edit [mqtt] in $CONFIG"
    [[ $file == "$CONFIG" ]] || mv $file $CONFIG
}

# Switching between releases

activate() {
    local files=$1/firmware_config
    ln -sfn "$1" $OPT/current.new
    mv -T $OPT/current.new $OPT/current
    ln -sfn $OPT/current/bin/deglare /usr/local/bin/deglare
    install -m 644 -D -t /etc/udev/rules.d "$files"/*deglare*.rules
    install -m 644 -D -t /etc/tmpfiles.d "$files/deglare-usbfs.conf"
    install -m 644 -t $UNITS "$files/deglare.service"
    [[ ! -d $ETC/broker ]] || install -m 644 -t $UNITS "$files/deglare-broker.service"
    systemctl daemon-reload
}

# An access list is the user's to edit, so an older one is added to and not replaced.
allow_round_trip() {
    ! grep -q /probe $ETC/broker/acl || return 0
    printf '\n%s\n' "# For the round trip of deglare doctor." >>$ETC/broker/acl
    printf '%s\n' 'user kiosk' 'topic readwrite deglare/+/probe' >>$ETC/broker/acl
    systemctl reload deglare-broker
}

start_services() {
    step "Starting the service${jetpack:+ (a first start builds the TensorRT engine, which takes minutes)}"
    systemd-tmpfiles --create deglare-usbfs.conf || true
    if [[ -S /run/udev/control ]]; then
        udevadm control --reload
        udevadm trigger --subsystem-match=usb --subsystem-match=gpio
    fi
    if [[ -d $ETC/broker ]]; then
        systemctl --quiet enable --now deglare-broker || die_with_journal deglare-broker
        allow_round_trip
    fi
    systemctl --quiet enable deglare
    systemctl restart deglare || die_with_journal deglare
    # One that fails on its first frames has already said that it is ready.
    local run
    run=$(systemctl show --property=InvocationID deglare)
    sleep 5
    if ! systemctl --quiet is-active deglare || [[ $(systemctl show --property=InvocationID deglare) != "$run" ]]; then
        die_with_journal deglare
    fi
}

die_with_journal() {
    journalctl --no-pager --unit "$1" --lines 20 >&2
    die "$1.service does not stay up; its log is above"
}

remove_program() {
    local unit
    for unit in deglare deglare-broker; do
        [[ ! -e $UNITS/$unit.service ]] || systemctl --quiet disable --now $unit
        systemctl reset-failed $unit 2>/dev/null || true
        rm -f $UNITS/$unit.service
    done
    rm -rf $OPT /run/deglare /usr/local/bin/deglare /etc/udev/rules.d/*deglare*.rules /etc/tmpfiles.d/deglare-usbfs.conf
    systemctl daemon-reload
}

# Runs at every exit, so that a failure or Ctrl-C at any point leaves the old release in service.
finish() {
    set +e
    trap '' INT TERM HUP PIPE
    retire_stock_broker
    [[ -n $new_release ]] || return
    if [[ -n $switched && -n $old_release ]]; then
        activate "$old_release"
        systemctl restart deglare
    elif [[ -n $switched ]]; then
        remove_program
    fi
    rm -rf "$new_release" $CONFIG.new
    echo "install.sh: failed. ${old_release:+The version that was here stays in service.}" >&2
}

say_what_next() {
    echo
    echo "Deglare $version is running as $device_id, with the broker $configured_broker."
    echo "Its state: $(systemctl show --value --property=StatusText deglare)"
    if [[ -d $ETC/broker ]] && grep -qF "'$configured_broker'" $ETC/accounts/operator.toml; then
        cat <<END

  See it:          sudo deglare view
  Save captures:   sudo deglare watch --config $ETC/accounts/capture-reader.toml -o inbox
  Other programs:  subscribe to deglare/$device_id/# as one of: ${SUBSCRIBERS[*]}
                   (passwords in $ETC/secrets; see docs/subscribe.md)
END
    else
        printf '\n  Save captures:   deglare watch --broker %s --username NAME --password-file FILE -o inbox\n' \
            "$configured_broker"
    fi
    echo "  Check it:        sudo deglare doctor"
    echo "  Its log:         journalctl -u deglare -f"
    echo "  Its settings:    $CONFIG"
    compgen -G '/opt/spinnaker/lib/*/*.cti' >/dev/null || cat <<'END'

A FLIR camera needs the Spinnaker SDK, which is not here. It has a licence for you to accept: download it
from Teledyne's web site, for this Ubuntu release and processor, and install it with its GenTL producer.
The service waits for the camera.
END
}

install_or_upgrade() {
    command -v apt-get >/dev/null || die "this needs JetPack, Debian or Ubuntu"
    [[ -e $SOURCE/pyproject.toml ]] || die "run the install.sh that is in Deglare's own folder"
    trap finish EXIT
    trap 'exit 1' INT TERM HUP PIPE
    [[ ! -e $OPT/current ]] || old_release=$(readlink $OPT/current)
    find_jetpack
    [[ $python == /usr/bin/python3 && ! -e $python ]] || check_python # first, so that nothing changes in vain
    install_packages
    check_python
    add_service_user
    build_release
    configure
    switched=yes
    activate "$new_release"
    start_services
    [[ -z $verify ]] || "$verify" 9>&- || die "the new release does not pass $verify"
    local keep=$new_release
    new_release=""
    find $OPT/releases -mindepth 1 -maxdepth 1 ! -path "$keep" -exec rm -rf {} +
    say_what_next
}

uninstall() {
    remove_program
    if [[ $action == purge ]]; then
        rm -rf $ETC /var/lib/deglare $UNITS/deglare.service.d $UNITS/deglare-broker.service.d
        local user
        for user in deglare deglare-broker; do
            ! id $user &>/dev/null || userdel $user
        done
        echo "Deglare is removed, with its configuration, calibration and models."
    else
        echo "Deglare is removed. $ETC and /var/lib/deglare are kept; --purge removes them."
    fi
}

parse_arguments "$@"
((EUID == 0)) || die "run it as root: sudo ./install.sh"
[[ -d /run/systemd/system ]] || die "systemd is not running here; \`deglare run\` works without it"
exec 9>/run/deglare-install.lock
flock --nonblock 9 || die "another install.sh is running"
if [[ $action == install ]]; then install_or_upgrade; else uninstall; fi
