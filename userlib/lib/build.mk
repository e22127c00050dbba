# SPDX-License-Identifier: MIT

libraries += libaqs

# The sources in layer order, lowest first. A file may reference only the files before it.
libaqs-src := $(addprefix $(here)/, \
	version.c \
	core/callback.c \
	core/device.c \
	core/timeout.c \
	core/thread.c \
	core/notify.c \
	core/object.c \
	core/spin.c \
	core/acquire.c \
	core/lock.c \
	types/park.c \
	types/cond.c \
	types/mutex.c \
	types/rwlock.c \
	types/rwlock_read.c \
	types/rwlock_write.c \
	types/undo_table.c \
	types/sem_undo.c \
	types/sem.c \
	types/latch.c \
	types/barrier.c \
	types/future.c \
	types/queue.c \
	types/mq_ring.c \
	types/mq.c \
	types/sync.c \
	types/queries.c \
	types/wait_any.c \
	file/header.c \
	file/mapping.c \
	file/in_use.c \
	file/grow.c \
	file/open.c \
	name.c)
libaqs-soversion := 2
libaqs-map := $(here)/libaqs.map
# TLS descriptors would avoid the static TLS reserve, but would lengthen every fast path and call
# malloc() on a thread's first access, which may be in a signal handler.
libaqs-cflags := -fvisibility=hidden -ftls-model=initial-exec -fno-plt -falign-functions=64 \
	-fno-strict-aliasing -fno-semantic-interposition -fasynchronous-unwind-tables
# The library owns the thread pages and the fork handlers, so dlclose() must not unmap it.
libaqs-ldflags := -Wl,-z,nodelete,-z,now
headers += $(wildcard $(top)/userlib/include/*.h $(top)/userlib/include/*.hpp)
