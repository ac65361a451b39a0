env_sources = files()
