"""ThingsBoard over MQTT: the outbox going up, and settings, calls and models coming down."""
