"""Other libraries at their best, one module for each family."""
