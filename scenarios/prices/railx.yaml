# The prices behind RailX (Feng et al., arXiv 2507.18889). Copy this file, edit it, and name it under
# `prices`.
source: Feng et al., arXiv 2507.18889
unverified: >
  The dollars were recalled, not read from the paper, though they give its abstract's total. The watts
  are not the paper's: those of ports and transceivers are the rail-only list's, and the optical
  switch's are a guess. Cables are not priced.
per_rate: 400Gbps    # a port or a transceiver of twice this rate costs and draws twice as much
switch: {ports: 64, usd: 35000, watts: 1152}
optical_switch: {ports: 128, usd: 35000, watts: 100}
transceiver: {usd: 1000, watts: 9}
cable: {usd: 0}
