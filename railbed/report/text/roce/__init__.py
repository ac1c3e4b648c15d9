"""What is said only of RoCE. Times and rates are those of the hardware, not the slowed ones."""
