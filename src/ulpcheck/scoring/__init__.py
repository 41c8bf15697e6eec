"""The kernels that score a batch against a screen, and leave what they cannot decide to the judge."""
