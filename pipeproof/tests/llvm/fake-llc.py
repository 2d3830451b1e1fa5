#!/usr/bin/env python3
"""An llc that pipelines nothing, and fails on a function as its name says."""

import os
import re
import sys
import time

if "--version" in sys.argv:
    print("LLVM version 22.0.0")
    sys.exit()

source = sys.stdin.read()
if "rubbish" in source:
    sys.exit("llc: error: <stdin>:1:1: expected top-level entity")

if "-mtriple=absent" in sys.argv:
    sys.exit("llc: error: unable to get target for 'absent'")
if "says_nothing" in source:
    sys.exit()
if "babbles" in source:
    print("name: babbles")
    sys.exit()

names = re.findall(r'^define void @"?([^"(]+)', source, re.MULTILINE)
for name in names if "-stop-after=pipeliner" in sys.argv else []:
    if name == "hangs":
        time.sleep(600)
    if name == "asserts":
        print("llc: X.cpp:1: void g(): Assertion `Stage < Last' failed.", file=sys.stderr)
        print("2.\tRunning pass 'Pipeliner' on function '@asserts'", file=sys.stderr)
    if name in ("asserts", "dies_quietly"):
        os._exit(134)

for name in (name for name in names if name != "vanishes"):
    print(f"---\nname: '{name}'\nbody: |\n  bb.0:\n    RET_ReallyLR\n...")
