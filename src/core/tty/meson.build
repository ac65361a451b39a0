tty_sources = files(
  'emulator.c',
  'glyphs.c',
  'keys.c',
  'screen.c',
  'size.c',
  'transcript.c',
)
