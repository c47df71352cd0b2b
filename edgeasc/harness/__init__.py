"""The serial protocol, Renode, and verification on a device."""
