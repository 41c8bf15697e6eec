"""The kernels that score a batch against a screen, and leave what they cannot decide to the judge.

Scoring has tiers, each slower than the last and run only for the lanes left to it: `trivial_results`, then `fast_f32`
or `fast_f64`, then `from_estimate`, then `from_enclosure`.
"""
