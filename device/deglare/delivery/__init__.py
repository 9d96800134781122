"""The kiosk's side of MQTT: holding captures until they are acknowledged, publishing, and taking commands."""
