# The prices behind "Rail-only: A Low-Cost High-Performance Network for Training LLMs with Trillion
# Parameters" (Wang et al., arXiv 2307.12169). Copy this file, edit it, and name it under `prices`.
source: Wang et al., arXiv 2307.12169
unverified: >
  Every figure was recalled, not read from the paper, though together they give its abstract's
  savings. The optical switch is the RailX list's. Cables are not priced.
per_rate: 400Gbps    # a port or a transceiver of twice this rate costs and draws twice as much
switch: {ports: 1, usd: 694, watts: 18}
optical_switch: {ports: 128, usd: 35000, watts: 100}
transceiver: {usd: 199, watts: 9}
cable: {usd: 0}
