"""The span attributes that may leave the machine. All others, such as http.* and db.*, stay on it."""

KEPT_PREFIXES = ("hajer.", "gen_ai.", "deployment.", "tool.", "session.", "user.", "server.", "error.", "code.")
