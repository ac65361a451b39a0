workspace_fs_sources = []
