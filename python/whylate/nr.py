"""The 5G NR MAC model and its slot trace. It needs NumPy, and for tables pandas and pyarrow.

net = Network(envs=2, ues=4, control_step_ms=20, msg_sizes=[2500])
trace = SlotTrace.attach(net, env=0, robots=[0, 3])
for _ in range(50):
    net.submit(None, Requests(send=1))
    out = net.step(None, [5, 12, 15, 18])
trace.summary()
"""

from ._nr_network import DELIVERED, DROPPED, OUTCOME, TIMED_OUT, Network, Observations, Requests
from ._nr_trace import SlotTrace, plot_slot_heatmap, plot_timeline

__all__ = [
    "DELIVERED",
    "DROPPED",
    "OUTCOME",
    "TIMED_OUT",
    "Network",
    "Observations",
    "Requests",
    "SlotTrace",
    "plot_slot_heatmap",
    "plot_timeline",
]
