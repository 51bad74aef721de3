"""Where tasks run: the calling thread, threads, processes or a Dask cluster."""
