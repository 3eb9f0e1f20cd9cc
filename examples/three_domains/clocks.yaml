# The clocks and FIFOs that three_domains has by default. Change them, and run
#     three_domains --clocks clocks.yaml
domains:
  - {id: 1, name: core, frequency: 2.4 GHz}
  - {id: 2, name: cache, frequency: 1326 MHz, phase: 137 ps}
  - {id: 3, name: memory, frequency: 2000/3 MHz}
fifos:
  - {id: 1, name: request, depth: 4, stages: 2}
  - {id: 2, name: miss, depth: 2, stages: 3}
  - {id: 3, name: fill, depth: 4, stages: 3}
  - {id: 4, name: reply, depth: 8, stages: 2}
