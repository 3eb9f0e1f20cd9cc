# Four robots in one cell, each sending 2500 bytes every 20 ms. Robot 0 is at the cell's edge.
control_step_ms: 20
snr_db: [5, 12, 15, 18]
message_bytes: 2500
steps: 6
