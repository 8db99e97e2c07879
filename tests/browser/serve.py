"""Stands in for the worker: for each line of input, prints the request's outputs and then its answer."""

import sys

from tilewise import browser

stdout = sys.stdout
browser.start()
for line in sys.stdin:
    answer = browser.handle(line, lambda output: print(output, file=stdout))
    print(answer, file=stdout, flush=True)
