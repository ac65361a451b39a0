env_sources = files(
  'advice.c',
  'check.c',
  'draft.c',
  'edit.c',
  'env.c',
  'queue.c',
  'rules.c',
  'store.c',
  'syntax.c',
  'vars.c',
)
