workspace_fs_sources = files(
  'attributes.c',
  'directories.c',
  'files.c',
  'names.c',
  'tree.c',
)
