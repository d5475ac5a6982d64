"""`watchdog`: run a pass, schedule it, pause it, or ask how it is doing."""
