"""Times one contestant on one workload: a request on standard input, an answer on output."""

import importlib
import json
import sys
import warnings
from contextlib import redirect_stdout

from request import Request


def main() -> None:
    request = Request(**json.load(sys.stdin))
    module, function = request.contestant.split(".")
    with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
        answer = getattr(importlib.import_module(module), function)(request)
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
