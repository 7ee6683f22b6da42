"""Runs a program through Tidegate's Python interface, and writes the frame that comes back."""

import sys

import tidegate as tg

program, output = sys.argv[1:]
tg.load(program).run("result")["result"].write_ndjson(output)
