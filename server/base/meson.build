server_sources += files(
  'array.c',
  'budget.c',
  'buffer.c',
  'clock.c',
  'date.c',
  'descriptor.c',
  'io_job.c',
  'table.c',
  'thread.c',
  'utf8.c',
  'waker.c',
)
