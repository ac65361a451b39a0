scdoc = find_program('scdoc', required: get_option('man'))
if not scdoc.found()
  subdir_done()
endif

foreach section : ['1', '7']
  custom_target(
    input: 'miosafs.@0@.scd'.format(section),
    output: '@BASENAME@',
    command: [find_program('../scripts/render-manual'), scdoc],
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + section,
  )
endforeach
