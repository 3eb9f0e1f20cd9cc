base: &b {steps: 1_000, period: 2ms}
run:
  <<: *b
  list: [1, -2, 3.5, yes, ~]
