"""`liveflame demo`: a small web shop and its shoppers, on the standard library alone."""
