# For the tests' own code, which takes far longer to optimise than to run.
unoptimised = 'optimization=0'

# The holder's jobs, compiled once for the model in unit/ and the sanitized guest in mount/.
guest_jobs = static_library(
  'guest_jobs',
  guest_job_sources + procfs_sources,
  c_args: strict_warnings,
  dependencies: wire,
)

subdir('unit')
subdir('mount')
subdir('local')
subdir('fuzz')
subdir('bench')
