metrics_sources = files('probe.c', 'prometheus.c', 'report.c')
