"""Every row of the table, in its order."""
from . import event_delay, exec_log, proxy_cpu, scrubbing, start_up

ROWS = [row for module in (proxy_cpu, scrubbing, event_delay, start_up, exec_log) for row in module.ROWS]
