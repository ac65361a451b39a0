subdir('account')
subdir('env')
subdir('exec')
subdir('metrics')
subdir('terminal')
subdir('tty')
subdir('workspace')

core_sources = [
  account_sources,
  env_sources,
  exec_sources,
  metrics_sources,
  terminal_sources,
  tty_sources,
  workspace_sources,
]
core_dependencies = [
  api,
  jansson,
  tsm,
]
core = declare_dependency(
  link_with: static_library(
    'core',
    core_sources,
    c_args: strict_warnings,
    dependencies: core_dependencies,
  ),
  dependencies: core_dependencies,
)
