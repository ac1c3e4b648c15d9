title: What does PXN buy?
description: >
  In an all-to-all, three quarters of the data between servers changes rail. Without PXN it does so
  over the spines, which here are oversubscribed 2:1. With PXN it changes rail over NVLink, and the
  spines carry nothing.
fabric:
  servers: 4
  gpus_per_server: 4
  stripes: 1
  spines: 2
routing: ecmp
workload:
  kind: all-to-all
  size: 1GiB
compare:
  no pxn: {workload: {pxn: false}}
  pxn: {workload: {pxn: true}}
expect:
  - {variant: pxn, metric: uplink_share, at_most: 0%}
  - {variant: no pxn, metric: uplink_share, at_least: 75%}
  - {variant: no pxn, metric: time, relative_to: pxn, at_least: 1.4}
