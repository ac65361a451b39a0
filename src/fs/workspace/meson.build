workspace_fs_sources = files(
  'attributes.c',
  'directories.c',
  'files.c',
  'locks.c',
  'names.c',
  'opening.c',
  'pages.c',
  'tree.c',
)
