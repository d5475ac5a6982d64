"""The leak detector: what a command leaves behind, and whether that changes another tree's result."""
