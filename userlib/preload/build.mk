# SPDX-License-Identifier: MIT

# A 32-bit pthread_mutex_t is too small for an aqs object, and is not 8-byte aligned.
plugins += $(if $(shell $(CC) $(CFLAGS) -dM -E - </dev/null 2>&1 | grep __LP64__),libaqs-pthread)
libaqs-pthread-src := $(wildcard $(here)/*.c)
libaqs-pthread-uses := libaqs.a
libaqs-pthread-map := $(here)/libaqs-pthread.map
libaqs-pthread-cflags := -ftls-model=initial-exec -fno-plt -fno-strict-aliasing \
	-fno-semantic-interposition
# exports.c must run before any other library's constructor, and libc.c needs immediate binding.
libaqs-pthread-ldflags := -Wl,-z,nodelete,-z,now,-z,relro,-z,initfirst
