#!/usr/bin/env python3
"""Print word<TAB>1 for each word."""

import sys

for line in sys.stdin:
    for word in line.split():
        sys.stdout.write(f"{word}\t1\n")
