#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Check the limit on loading libaqs with dlopen() that docs/installing.md gives, and its remedies.

# shellcheck source=../harness/ktap.sh
. "$AQS_SOURCE/selftests/harness/ktap.sh"

library=$AQS_BUILD/lib/libaqs.so
tls_error='cannot allocate memory in static TLS block'

# build_loader [LINKER-ARGUMENT]...: build ./loader, which loads each argument and then calls libaqs.
build_loader()
{
	cc -std=gnu23 -o loader "$AQS_SOURCE/selftests/install/loader.c" "$@"
}

# Build ./filler*.so, which together have 2,560 bytes of static TLS: more than the default reserve.
build_fillers()
{
	cc -shared -fPIC -ftls-model=initial-exec -o original.so -x c - <<-EOF
		static __thread char bytes[16];
		char *get_bytes(void) { return bytes; }
	EOF
	tee filler{1..160}.so <original.so >/dev/null
}

each_remedy_loads_library_after_static_tls_is_exhausted()
{
	local status=0

	build_fillers
	build_loader
	./loader "$library"
	./loader ./filler*.so "$library" 2>error || status=$?
	[ $status = 1 ]
	grep "libaqs.so: $tls_error" error

	GLIBC_TUNABLES=glibc.rtld.optional_static_tls=4096 ./loader ./filler*.so "$library"
	LD_PRELOAD=$library ./loader ./filler*.so "$library"
	build_loader -Wl,--no-as-needed,-rpath,"$AQS_BUILD/lib" "$library"
	./loader ./filler*.so "$library"
}

library_has_at_most_64_bytes_of_tls()
{
	local size

	size=$(readelf -lW "$library" | mawk '$1 == "TLS" { print $6 }')
	[ "$size" ]
	[ $((size)) -le 64 ]
}

run_tests each_remedy_loads_library_after_static_tls_is_exhausted library_has_at_most_64_bytes_of_tls
