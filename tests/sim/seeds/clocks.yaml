domains:
  - {id: 1, name: a, frequency: 400/3 MHz}
  - {id: 2, name: b, frequency: 1.326e9, phase: 137 ps}
  - {id: 3, name: c, period: 1.25 ns, phase: 0}
