"""Labels, operations and the middlewares."""
