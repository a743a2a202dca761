"""Every row of the table, in its order."""
from . import event_delay, exec_log, far_calls, installs, latency, many_rules, memory, proxy_cpu, scrubbing, start_up

MODULES = proxy_cpu, far_calls, latency, start_up, many_rules, memory, installs, scrubbing, event_delay, exec_log
ROWS = [row for module in MODULES for row in module.ROWS]
