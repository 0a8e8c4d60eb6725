"""Copies as they travel: AugLy's edits, collages and screenshots. `make` writes a set, and `score` measures on it."""
