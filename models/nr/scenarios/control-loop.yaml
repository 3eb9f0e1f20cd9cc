# Robots offload camera frames to an edge server, and take its commands over the downlink. Their
# own bulk uploads yield to the frames, and other devices walk through the cell.
steps: 50
control_step_ms: 40
snr_db: [8, 14, 18, 22]
dl: true
scheduler: qos
ul_grant_model: bsr
message_bytes: 1500
traffic:
  - {model: video, fps: 10, gop: [12000, 2000, 5], priority: 1, ues: [2, 3]}
edge: {service_dist: exponential, service_ms: 5, deadline_ms: 200, return_path: nr_dl}
energy: {battery_j: 100, initial_soc: [0.5, 1]}
background: {n_background: 3, arena_m: [0, 0, 80, 80], mobility: random_waypoint}
