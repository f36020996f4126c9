"""Python runs this at the start of any process that has this folder on its path."""

import os
import sys

if sys.orig_argv[1:4] == ["-m", "trimtab", "run"]:
    from tests.soak.plants import BUGS, VARIABLE

    BUGS[os.environ[VARIABLE]].plant()
