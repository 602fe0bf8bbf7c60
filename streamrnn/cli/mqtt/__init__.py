"""An MQTT broker as the source of readings, and as the place for results."""
