"""Every row of the table, in its order."""
from . import event_delay, exec_log, latency, many_rules, memory, proxy_cpu, scrubbing, start_up

ROWS = [row for module in (proxy_cpu, latency, start_up, many_rules, memory, scrubbing, event_delay, exec_log)
        for row in module.ROWS]
