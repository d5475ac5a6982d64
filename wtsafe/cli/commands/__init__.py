"""One module per command, named after it. Each exposes a typer `app`."""
