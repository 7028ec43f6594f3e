"""What the finders share."""

import functools
import re

# The start and end of a value in a text, and its category.
Finding = tuple[int, int, str]

# Every rule knows a value within this many characters of its start, so text further past a clip need not be read.
LOOKAHEAD = 4096

# Stands in for each character of an earlier marker while a text is searched.
MASK = "\x1a"

# How the engine and Node end a value that they shortened: `abc...`, `abc…` or `"abc"...`.
CUT = r"(?=\\{0,3}\"?(?:\.\.\.|…))"

# Models often write no-break spaces and hyphens.
SPACES = " \u00a0\u2009\u202f"
DASHES = "\u2010\u2011\u2012\u2013-"
SPACE, DASH, GAP = f"[{SPACES}]", f"[{DASHES}]", f"[.{SPACES}{DASHES}]"
# Not part of a word, a decimal or a longer hyphenated id.
START = rf"(?<![A-Za-z0-9])(?<![0-9][.{DASHES}])"

# A pattern is compiled when a text first needs it, and never evicted by the application's own.
compiled = functools.cache(re.compile)


def marker(category: str) -> str:
    return f"[redacted:{category}]"
