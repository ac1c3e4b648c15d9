title: Where does an incast wait?
description: >
  Eight GPUs send to one. Its link is the limit, whatever the routing. With spraying alone, every
  sender's window piles up in the switch in front of it. In a scheduled fabric the data waits at
  the senders until the receiver asks for it.
fabric:
  kind: tor
  servers: 9
  gpus_per_server: 1
  stripes: 3
workload:
  kind: incast
  size: 1GiB
compare:
  spray: {routing: spray}
  scheduled: {routing: scheduled}
expect:
  - {variant: scheduled, metric: peak_queue, relative_to: spray, at_most: 0.25}
  - {variant: scheduled, metric: time, relative_to: spray, at_least: 0.95, at_most: 1.05}
