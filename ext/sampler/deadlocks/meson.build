deadlock_sources = files(
  '../../python/locks/bytecode.c',
  '../../python/locks/claims.c',
  '../../python/locks/frames.c',
  '../../python/locks/objects.c',
  '../../python/locks/wait.c',
  'cycles.c',
  'deadlocks.c',
  'waiters.c',
)
