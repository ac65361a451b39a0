procfs_sources = files('listeners.c', 'process.c', 'table.c')
