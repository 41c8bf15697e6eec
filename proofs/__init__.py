"""Proofs of the error bounds in the formula screens. See docs/proofs.md."""
