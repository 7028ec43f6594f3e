"""An obligation's rules, as a pure function of tool calls."""
