procfs_sources = files('listeners.c', 'table.c')
