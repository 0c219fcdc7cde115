"""The method of Li, Li and Shi (2019)."""
