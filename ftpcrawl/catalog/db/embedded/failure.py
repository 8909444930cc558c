"""Say why a mongod ended before it took connections."""

import json
import signal

# A script that wraps mongod reports a signal as the shell does.
_SHELL_SIGNAL_BASE = 128
_PROCESSOR_TOO_OLD = (
    "this processor lacks instructions that MongoDB needs: AVX on x86-64, or ARMv8.2-A on ARM. "
    "In a virtual machine, choose the host's processor type; otherwise set FTPCRAWL_MONGO_URI to "
    "a server on another machine, or FTPCRAWL_MONGOD to a build for this processor"
)


def cause_of_exit(log: str, status: int) -> str:
    """Return a clause, given its output and its status as `subprocess` reports it."""
    number = -status if status < 0 else status - _SHELL_SIGNAL_BASE
    if number == signal.SIGILL:
        return _PROCESSOR_TOO_OLD
    if number == signal.SIGKILL:
        return "it was killed, perhaps for lack of memory"
    ending = f"signal {-status}" if status < 0 else f"status {status}"
    return _first_complaint(log)[:300].strip() or f"it ended with {ending} and gave no reason"


def _first_complaint(log: str) -> str:
    for line in filter(None, log.splitlines()):
        try:
            record = json.loads(line)
            if record["s"] in "FE":
                return f"{record['msg']} {record.get('attr', '')}"
        except (ValueError, TypeError, KeyError):
            return line
    return ""
