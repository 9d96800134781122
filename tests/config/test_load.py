import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deglare.config import Config, device
from deglare.config.load import load_config
from deglare.errors import ConfigError
from deglare.tools import reference

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "deglare.toml"

    def load(text, **overrides):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path, overrides)

    load.folder = path.parent
    return load


def test_the_generated_files_are_current():
    stale = [path.name for path, text in reference.generated(CHECKOUT).items() if path.read_text() != text]
    assert not stale, "run `python -m deglare.tools.reference`"


def test_the_default_file_means_the_defaults_and_its_values_are_valid(load):
    text = (CHECKOUT / "firmware_config/deglare.toml").read_text()
    assert load(text) == Config()
    defaults = re.sub(r"(?<!Example:\n)^# (?=\w+ = )", "", text, flags=re.MULTILINE)
    assert load(defaults) == Config()


def test_the_manuals_example_loads(load):
    example = re.search(r"```toml\n(.*?)```", (CHECKOUT / "docs/configuration.md").read_text(), re.DOTALL)[1]
    assert load(example).mqtt.tls


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[mqtt]\nborker = 1", r"unknown key mqtt.borker \(did you mean mqtt.broker\?\)"),
        ("[mqqt]\nbroker = 1", r"unknown key mqqt \(did you mean mqtt\?\)"),
        ("[MQTT]\nbroker = 1", r"did you mean mqtt\?"),
        ("broker = 1", r"did you mean mqtt.broker\?"),
        ("[camera]\nquality = 1", r"did you mean frames.quality\?"),
        ("[frames]\nquality = 101", "frames.quality: .* 100"),
        ("[frames]\nscale = nan", "frames.scale"),
        ("mqtt = 3", "mqtt: "),
        ("[device]\nid = 'a/b'", "device.id: use up to 64"),
        ("[device]\nid = '..'", "device.id"),
        ("[mqtt]\nbroker = 'localhost:1883'", "mqtt://HOST:PORT"),
        ("[mqtt]\nbroker = 'mqtt://localhost:99999'", "mqtt://HOST:PORT"),
        ("[mqtt]\nbroker = 'mqtt://broker.invalid'", "unencrypted.*allow_unencrypted_remote"),
        ("[mqtt]\nbroker = 'mqtt://127.0.0.1.invalid'", "unencrypted"),
        ("[mqtt]\nca_file = 'ca.pem'", "mqtts://"),
        ("format = 2\nnews = 1", "format 2.*upgrade"),
        ("[mqtt\n", "not valid TOML.*line 1"),
        ("format = 1".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_mistake_is_named(load, text, said):
    with pytest.raises(ConfigError, match=said):
        load(text)


@pytest.mark.parametrize("line", ["password = 'hunter2'", "broker = 'mqtts://kiosk:hunter2@broker.invalid'"])
def test_a_password_in_the_wrong_place_is_not_repeated(load, line):
    with pytest.raises(ConfigError, match="password_file") as refusal:
        load(f"[mqtt]\n{line}")
    assert "hunter2" not in str(refusal.value)


def test_a_file_saved_on_windows_reads_the_same(load):
    text = "# café\n[mqtt]\nprotocol = 5\nusername = 'zoë'\n"
    assert load(text.replace("\n", "\r\n").encode("utf-8-sig")) == load(text)


def test_the_command_line_wins_and_is_checked_too(load):
    text = "[device]\nid = 'filed'\n[mqtt]\nallow_unencrypted_remote = true"
    config = load(text, **{"device.id": None, "mqtt.broker": "mqtt://broker.invalid"})
    assert (config.device.id, config.mqtt.host, config.mqtt.port) == ("filed", "broker.invalid", 1883)
    assert config.frames.top_rate(config.mqtt.local) == 5
    with pytest.raises(ConfigError, match=r"^device\.id"):
        load("", **{"device.id": "#"})


def test_a_relative_path_is_a_credential_or_lies_beside_the_file(load, tmp_path, monkeypatch):
    text = "[mqtt]\nusername = 'k'\npassword_file = 'secret'"
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert load(text).mqtt.password_file == load.folder / "secret"
    (tmp_path / "secret").touch()
    assert load(text).mqtt.password_file == tmp_path / "secret"


@given(
    st.sampled_from(["mqtt.broker", "device.id", "device.state_dir", "frames.scale"]), st.text(max_size=30)
)
def test_any_value_loads_or_is_refused_with_a_message(load, key, value):
    try:
        load("", **{key: value if key != "mqtt.broker" else f"mqtts://{value}"})
    except ConfigError as error:
        assert key.split(".")[0] in str(error)


def test_clones_of_one_disk_get_different_ids(tmp_path, monkeypatch):
    real = {name: getattr(device, name) for name in ("NETWORK_CARDS", "SERIAL_NUMBER", "MACHINE_ID")}

    def board(name, files):
        for path, text in {"etc/machine-id": "cloned", **files}.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_text(text)
        for constant, path in real.items():
            monkeypatch.setattr(device, constant, tmp_path / name / path.relative_to("/"))
        return device.hardware_id()

    def card(name, address, assigned="0"):
        files = {"address": address, "addr_assign_type": assigned, "device": ""}
        return {f"sys/class/net/{name}/{file}": text for file, text in files.items()}

    serial = "sys/firmware/devicetree/base/serial-number"
    assert board("a", {serial: "1421\0"}) != board("b", {serial: "1422\0"})
    assert board("c", card("eth0", "00:01")) != board("d", card("eth0", "00:02"))
    assert board("e", card("eth0", "00:01") | card("can0", "7f:33", "1")) == board("c", {})


def test_an_ordinary_user_gets_folders_of_their_own_and_the_runtime_one_is_in_ram(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "geteuid", lambda: 1234)
    monkeypatch.setattr(device, "SYSTEM_STATE", tmp_path / "absent")
    monkeypatch.setattr(device, "SYSTEM_RUNTIME", tmp_path / "absent")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    config = device.DeviceConfig()
    assert config.state_dir == tmp_path / "deglare"
    assert config.runtime_dir.name == "deglare-1234" and device.in_ram(config.runtime_dir)
