url_sources = files('url.c')
