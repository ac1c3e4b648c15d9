title: Which lossless design carries an all-to-all best?
description: >
  One all-to-all over three fabrics with the same cables. Under ECMP some uplinks get too many
  flows, and DCQCN slows those. Adaptive routing sends each frame by the emptiest uplink. In a
  scheduled fabric a frame waits at its first leaf until its last port grants a credit.
transport: roce
fabric:
  kind: tor
  servers: 16
  gpus_per_server: 1
  stripes: 4
  spines: 4
  nic_rate: 100Gbps
workload:
  kind: all-to-all
  size: 24MiB
compare:
  ecmp: {routing: ecmp}
  adaptive: {routing: adaptive}
  scheduled: {routing: scheduled}
expect:
  - {metric: drops, at_most: 0}
  - {variant: adaptive, metric: time, relative_to: ecmp, at_most: 0.9}
  - {variant: scheduled, metric: time, relative_to: ecmp, at_most: 0.9}
  - {variant: scheduled, metric: peak_queue, relative_to: ecmp, at_most: 0.5}
