"""Where jobs run and targets are called: in this process, in a pool of processes, or on Dask."""
