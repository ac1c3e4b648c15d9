title: Can delay do what ECN does?
description: Four servers send to one, under DCQCN and under the control in delay_control.py.
transport: {kind: roce, congestion_control: delay_control.py}
fabric: {kind: tor, servers: 5, gpus_per_server: 1, stripes: 1, nic_rate: 100Gbps}
workload: {kind: incast, size: 40MB}
compare:
  delay: {}
  dcqcn: {transport: {congestion_control: dcqcn}}
