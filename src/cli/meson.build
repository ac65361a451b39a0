attach_sources = files('attach.c', 'console.c')
credential_sources = files(
  'credentials.c',
  'key_file.c',
  'secret_file.c',
  'toml.c',
  'vendor_config.c',
)
