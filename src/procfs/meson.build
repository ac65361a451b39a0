procfs_sources = files('listeners.c', 'process.c', 'resize.c', 'table.c')
