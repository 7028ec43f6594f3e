"""Runs the named sections, or all, and prints their figures as Markdown tables."""

import importlib
import os
import platform
import sys

SECTIONS = (
    "evals",
    "agents",
    "frameworks",
    "rules",
    "scale",
    "startup",
    "install",
    "redaction",
    "review",
    "report",
    "server",
)

names = sys.argv[1:] or SECTIONS
if unknown := set(names) - set(SECTIONS):
    sys.exit(f"unknown section {', '.join(sorted(unknown))}; the sections are {', '.join(SECTIONS)}")
print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in names:
    figures = importlib.import_module(f"benchmarks.{name}").run()
    print(f"\n## {name}\n\n| Work | Measured | Target | Met |\n|---|---|---|---|")
    for work, measured, target, met in figures:
        print(f"| {work} | {measured} | {target} | {'' if met is None else 'yes' if met else 'no'} |", flush=True)
