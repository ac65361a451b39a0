metrics_sources = files('probe.c')
