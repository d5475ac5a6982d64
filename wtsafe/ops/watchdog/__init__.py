"""The watchdog: one pass that puts a strayed shared checkout back, and reports what else is amiss."""
