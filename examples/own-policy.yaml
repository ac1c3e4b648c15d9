title: A policy of your own against ECMP
fabric: {servers: 8, gpus_per_server: 2, stripes: 2, spines: 4}
workload: {placement: interleaved}
compare:
  ecmp: {routing: ecmp}
  mine: {routing: least_loaded.py}
expect:
  - {variant: mine, metric: time, relative_to: ecmp, at_most: 0.75}
