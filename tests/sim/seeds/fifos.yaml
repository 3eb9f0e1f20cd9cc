fifos:
  - {id: 1, name: up, depth: 16, stages: 3}
