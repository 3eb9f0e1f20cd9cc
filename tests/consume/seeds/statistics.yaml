statistics:
  l1.accesses: {event: l1.*, by: kind, description: Reads and writes}
  l1.misses: {event: l1.miss, by: kind}
  l1.missRate: {ratio: [l1.misses, l1.accesses], description: Misses for each access}
  l1.missesPerSecond: {rate: l1.misses}
  l1.stallCycles: {event: l1.miss, sum: latency}
  l1.missLatency:
    event: l1.miss
    distribution: latency
    buckets: {min: 20, max: 59, width: 10}
  l1.byCache: {event: l1.*, by: [stream, kind]}
  l1.pending: {up: l1.miss, down: l1.fill}
  l1.load: {event: l1.miss, average: load}
  l1.cost: {formula: "-(l1.misses::read + 2e0) * l1.missLatency::mean / whylate.seconds - l1.byCache::a::b"}
  l1.twice: {formula: 2 * l1.cost}
