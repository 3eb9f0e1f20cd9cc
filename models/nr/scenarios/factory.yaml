# Robots drive through three interfering cells, sending video and taking commands, while other
# devices load the network. They start idle, and sleep between bursts.
steps: 100
n_cells: 3
noise_model: thermal
dl: true
ul_tpc: true
rlf: true
rach: true
rach_initial: idle
drx: true
drx_inactivity_ms: 20
drx_cycle_ms: 40

positions_m: [[30, 41], [120, 51], [70, 121], [50, 71]]
velocities_mps: [[8, 0], [-8, 0], [0, -6], [0, 0]]
background_ues: 6

traffic:
  - {model: periodic, period_ms: 33.3, jitter_ms: 2, bytes: 4000, ues: [0, 1], deadline_ms: 50}
  - {model: bursty, rate_hz: 100, on_off: [0.1, 0.4], bytes: 1500, ues: [2, 3]}
  - {model: poisson, dir: dl, rate_hz: 10, bytes: 200, deadline_ms: 20}
