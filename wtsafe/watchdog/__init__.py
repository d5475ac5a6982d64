"""The watchdog's parts: findings, incidents, alerts, notifiers and schedulers."""
