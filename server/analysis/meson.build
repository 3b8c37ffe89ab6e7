server_sources += files(
  'blame.c',
  'findings/deadlock.c',
  'findings/gil_held.c',
  'findings/loop_blocked.c',
  'findings/rules.c',
  'findings/slow_operation.c',
  'findings/stuck.c',
  'findings/wording.c',
  'origin.c',
  'significance.c',
  'tally.c',
)
