subdir('env')
subdir('metrics')
subdir('tty')

core_sources = [
  env_sources,
  metrics_sources,
  tty_sources,
]
core_dependencies = [
  base,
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
