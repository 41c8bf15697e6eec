"""A run's options and its plan, and each job that ulpcheck does with them."""
