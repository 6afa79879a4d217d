version: 1
description: Preloads jemalloc, for the habana-* recipes that want it

let:
  # The last copy wins, so LD_LIBRARY_PATH beats the system's folders, and version 2 beats version 1.
  library_folders: >-
    ['/usr/lib/x86_64-linux-gnu', '/usr/lib64']
    + [folder for folder in (env.LD_LIBRARY_PATH or '').split(':') if folder]
  jemalloc_paths: >-
    [folder + '/libjemalloc.so.1' for folder in library_folders]
    + [folder + '/libjemalloc.so.2' for folder in library_folders]
  jemallocs: "[path for path in jemalloc_paths if exists(path)]"

env:
  LD_PRELOAD: {prepend: "${realpath(jemallocs[-1])}", if: jemallocs}

warn:
  - if: not jemallocs
    message: jemalloc was not found, so the worker uses the system's allocator; install libjemalloc2
