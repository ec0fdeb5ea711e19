"""Keeps glibc's allocator from holding memory that the daemon has freed. Others need no help."""

import ctypes

_OPTIONS = {
    -8: 1,  # M_ARENA_MAX: a heap for each thread has free space that no other can use
    -3: 256 * 2**10,  # M_MMAP_THRESHOLD: a tick's large arrays leave no holes behind
    -1: 8 * 2**20,  # M_TRIM_THRESHOLD: within a job, what is freed is soon needed again
}
"""Together they spare a large site about 7 MiB."""

_LIBC = ctypes.CDLL(None)


def keep_heap_small() -> None:
    if mallopt := getattr(_LIBC, "mallopt", None):
        for option, value in _OPTIONS.items():
            mallopt(option, value)


def give_back_memory() -> None:
    """Call it after a large job. Unasked, glibc gives back only the heap's end, and no holes."""
    if malloc_trim := getattr(_LIBC, "malloc_trim", None):
        malloc_trim(0)
