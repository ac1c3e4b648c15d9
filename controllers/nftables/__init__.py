"""Rules as nftables tables, which forward in the kernel."""
