"""Which inputs a run covers, cut into tasks for the workers, and each task into batches."""
