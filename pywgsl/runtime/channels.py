"""The layout of the buffers of words through which a shader talks to the host."""

from __future__ import annotations

MAX_VALUES = 60
"""Run-time values in one message."""

# The report: whether it is taken, which shader, which site, and the values for its message. The
# word CUT is 1 more than the number of a shader whose loops were cut short. Under `checked()` the
# context follows: the call that entered the library, the thread, and the arrays' shapes.
REPORT_HEADER = 3
REPORT_CUT = REPORT_HEADER + MAX_VALUES
REPORT_CONTEXT = REPORT_CUT + 1
REPORT_WORDS = 1024

# The log: the words that are used, the calls of `print`, and a record for each that found room.
# A record is its site, its thread and its values. One that starts before LOG_ROOM is whole.
LOG_HEADER = 2
LOG_ROOM = 2**18
LOG_WORDS = LOG_ROOM + 256
MAX_PRINTS = 1000
"""The calls of `print` that one launch shows."""

LOOP_CAP = (
    "this driver ended a thread's loops after 65,535 iterations, so the result is wrong; give "
    "each thread less to do, or use a GPU or a newer Mesa"
)
