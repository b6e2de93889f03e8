"""The command line, as ``rifflebox`` and ``python -m rifflebox``."""

import signal
import sys

from rifflebox import _native


def main() -> int:
    # Python's handler would only note a Ctrl-C, and act on it once the command had finished.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
