"""`liveflame doctor`: will it work here? `probe.py` finds out, and `report.py` tells."""
