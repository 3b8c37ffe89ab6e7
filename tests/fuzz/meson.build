python = import('python').find_installation(pure: false)
ext = meson.project_source_root() / 'ext'
fuzz_include = include_directories('.', '../../ext', '../unit')
linked = get_option('fuzzers') == 'programs'
python_dep = python.dependency(embed: linked).as_system()

# Its branches would only slow the fuzzer, and distract it from those under test.
fuzz_support = static_library(
  'fuzz_support',
  'input.c',
  'memory.c',
  'replies.c',
  'world.c',
  c_args: linked ? '-fno-sanitize=fuzzer-no-link' : [],
  include_directories: fuzz_include,
  dependencies: [server_dep, python_dep.partial_dependency(compile_args: true, includes: true)],
)

# Its system calls are answered by the target.
fuzz_task = static_library(
  'fuzz_task',
  ext / 'os/thread_info.c',
  c_args: '-Dsyscall=fake_syscall',
  include_directories: fuzz_include,
  dependencies: server_dep,
  build_by_default: false,
)

python_readers = [ext / 'os/safe_read_padded.c']
foreach name : [
  'classes', 'code', 'code_role', 'context_frames', 'context_labels', 'gil', 'known_code', 'layout', 'lines',
  'object', 'resolve', 'stack', 'tasks/sqlalchemy_bridge', 'templates', 'text', 'threads', 'walk',
]
  python_readers += ext / 'python' / name + '.c'
endforeach

# `sources` are those that the server's library lacks. The target replaces the functions in `wraps`.
targets = {
  'access': {},
  'frames': {
    'sources': python_readers,
    'dependencies': python_dep,
    'wraps': ['PyImport_GetModuleDict'],
  },
  'lines': {'sources': ext / 'python/lines.c'},
  'link': {'sources': '../unit/http/fake_sampler.c'},
  'proc': {'libraries': fuzz_task, 'wraps': ['fopen64', 'getpeername', 'getsockname']},
  'request': {
    'sources': '../unit/http/fake_sampler.c',
    'wraps': ['MHD_get_connection_values', 'MHD_lookup_connection_value'],
  },
  'saved': {},
  'sql': {'sources': [ext / 'operations/sql.c', ext / 'operations/sql_tokens.c']},
  'store': {'sources': ['records.c', '../unit/store/rig.c'], 'dependencies': dependency('cmocka')},
  'token': {},
  'utf8': {},
}

foreach name, target : targets
  own = 'targets' / name + '.c'
  common = {
    'include_directories': fuzz_include,
    'dependencies': [server_dep, target.get('dependencies', [])],
  }
  if linked
    link_args = ['-fsanitize=fuzzer']
    foreach function : target.get('wraps', [])
      link_args += '-Wl,--wrap=' + function
    endforeach
    executable(
      name,
      own,
      target.get('sources', []),
      link_with: [target.get('libraries', []), fuzz_support],
      link_args: link_args,
      kwargs: common,
    )
  else
    static_library('fuzz_' + name, own, kwargs: common)
  endif
endforeach
