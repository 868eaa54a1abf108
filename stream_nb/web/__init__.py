"""The HTTP API and the dashboard. `app.py` puts them together."""
