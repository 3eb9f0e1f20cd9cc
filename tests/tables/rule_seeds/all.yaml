others: nothing
rules:
  - event: a
    when: {word: [p, q*], $role: m}
    as: first
    name: "a {word} {x}"
    id: $new
    child: {id: [n, word], space: low}
    holds: {channel: $stream, from: n, length: 4}
    remember: {"sent[n, $pid]": $id}
  - event: [b, c]
    parent: sent[n, $pid]
    id: $new
    carries: {from: n, to: $time}
    forget: sent[n, $pid]
