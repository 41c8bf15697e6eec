"""Which inputs a run covers, cut into the tasks and batches that every executor shares."""
