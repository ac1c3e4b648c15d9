"""The flow-level engine: what fair sharing of the links predicts."""
