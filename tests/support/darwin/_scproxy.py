"""On macOS, urllib asks this module for the system's proxies."""


def _get_proxies():
    return {}


def _get_proxy_settings():
    return {"exclude_simple": False, "exceptions": ()}
