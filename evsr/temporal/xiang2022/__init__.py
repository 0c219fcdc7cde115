"""The method of Xiang et al. (2022)."""
