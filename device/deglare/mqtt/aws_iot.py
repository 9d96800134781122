"""The limits that AWS IoT Core states for one connection. It does not announce them."""

MAX_PACKET_BYTES = 128 * 1024
BYTES_PER_S = 512 * 1000
PUBLISHES_PER_S = 100
RETAINED_PER_S = 1
"""For each topic."""
FILTERS_PER_SUBSCRIBE = 8
KEEPALIVE_S = (30, 1200)
LONGEST_EXPIRY_S = 7 * 86400
ALPN_WITH_CERTIFICATE = "x-amzn-mqtt-ca"
ALPN_WITH_PASSWORD = "mqtt"
