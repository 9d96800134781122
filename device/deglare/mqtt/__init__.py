"""What the kiosk says and hears over MQTT."""
