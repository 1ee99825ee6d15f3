"""The clocks of the probes that run beside a project's fixtures.

Libraries such as freezegun stop time by replacing the functions of `time` in every module that has imported one. They
do not find a function inside a `partial`, and that adds no frame to a call.
"""

import time
from functools import partial

perf_counter = partial(time.perf_counter)
perf_counter_ns = partial(time.perf_counter_ns)
sleep = partial(time.sleep)
