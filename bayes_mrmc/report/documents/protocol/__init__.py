"""The reports of the commands that follow a protocol."""
