workspace_fs_sources = files('placeholder.c')
