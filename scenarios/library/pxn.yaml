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
  without: {workload: {pxn: false}}
  with: {workload: {pxn: true}}
expect:
  - {variant: with, metric: uplink_share, at_most: 0%}
  - {variant: without, metric: uplink_share, at_least: 75%}
  - {variant: without, metric: time, relative_to: with, at_least: 1.4}
