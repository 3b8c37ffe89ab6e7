"""Our own work on the host's threads. A stack through this directory shows as `[liveflame]`."""
