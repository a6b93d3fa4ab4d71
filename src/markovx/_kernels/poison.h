// Under the address sanitizer, `poison` makes it a fault to touch some bytes. Otherwise it is free.
#pragma once

#include <cstddef>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
inline void poison(void* start, size_t size) { ASAN_POISON_MEMORY_REGION(start, size); }
#else
inline void poison(void*, size_t) {}
#endif
