#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Tests `make install`, `make uninstall` and the installed files.

here=$(dirname "$(realpath "$0")")
# shellcheck source=../harness/ktap.sh
. "$here/../harness/ktap.sh"

run_make()
{
	make -s -C "$AQS_SOURCE" O="$AQS_BUILD" LDCONFIG= "$@"
}

install_to_prefix()
{
	run_make install PREFIX="$PWD/prefix"
	export PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig
}

list_exports()
{
	nm -D --defined-only "prefix/lib/$1" | awk '$2 != "A" { print $3 }'
}

# shellcheck disable=SC2046
programs_build_through_pkg_config()
{
	install_to_prefix
	gcc -O2 "$here/consumer.c" -o c $(pkg-config --cflags --libs aqs)
	g++ -x c++ "$here/consumer.c" -o c++ $(pkg-config --cflags --libs aqs)
	gcc -O2 -static "$here/consumer.c" -o static $(pkg-config --static --cflags --libs aqs)
	LD_LIBRARY_PATH=prefix/lib ./c
	LD_LIBRARY_PATH=prefix/lib ./c++
	./static
	readelf -d c | grep 'NEEDED.*\[libaqs\.so\.2\]'
	for header in "$AQS_SOURCE"/uapi/linux/*.h; do
		cmp "$header" "prefix/include/linux/${header##*/}"
		echo "#include <linux/${header##*/}>" | gcc -fsyntax-only -x c $(pkg-config --cflags aqs) -
	done
}

# shellcheck disable=SC2046
hosted_library_runs_the_example()
{
	local example=$AQS_SOURCE/userlib/examples/counter.c

	install_to_prefix
	gcc -O2 "$example" -o dynamic $(pkg-config --cflags --libs aqs-hosted)
	gcc -O2 -static "$example" -o static $(pkg-config --static --cflags --libs aqs-hosted)
	[ "$(LD_LIBRARY_PATH=prefix/lib ./dynamic count)" = 1 ]
	[ "$(./static count)" = 2 ]
	diff <(list_exports libaqs.so) <(list_exports libaqs-hosted.so)
	[ "$(readelf -d prefix/lib/libaqs-hosted.so | grep NEEDED | grep -cv 'libc\.so\|ld-linux')" = 0 ]
	[ "$(nm -g --defined-only prefix/lib/libaqs-hosted.a | grep -c ' [A-Z] \([^a]\|a[^q]\)')" = 0 ]
}

# shellcheck disable=SC2046
trainer_links_through_pkg_config()
{
	local example=$AQS_SOURCE/userlib/funksvd/example.c

	install_to_prefix
	gcc "$example" -o dynamic -Wl,-rpath-link,prefix/lib $(pkg-config --cflags --libs funksvd)
	rm prefix/lib/*.so*
	gcc "$example" -o static $(pkg-config --static --cflags --libs funksvd)
}

commands_run_from_the_prefix()
{
	local command

	install_to_prefix
	for command in prefix/bin/*; do
		"$command" --version | grep -F "$(pkg-config --modversion aqs)"
		[ -L "$command" ] || ldd "$command" | grep "libaqs.so.2 => $PWD/prefix/"
		[ -s "prefix/share/man/man1/${command##*/}.1" ]
	done
}

# The exports are the calls in the header, and the internals that its inlined paths reference.
exports_match_the_header()
{
	install_to_prefix
	gcc -DAQS_NO_INLINE -Iprefix/include -fsyntax-only -aux-info declared prefix/include/aqs.h
	gcc -O2 -Iprefix/include -c "$here/consumer.c"
	sed -nE 's/.* extern .*[ *](aqs_[a-z_0-9]*) \(.*/\1/p' declared >expected
	[ "$(grep -c ^aqs_internal_ expected)" = 0 ]
	nm --undefined-only consumer.o | grep -o 'aqs_internal_.*' >>expected
	list_exports libaqs.so | sed -E 's/@@AQS_[0-9.]+$//; t; s/$/ has no version/' | sort |
		diff <(sort expected) -
	[ "$(readelf -d prefix/lib/libaqs.so | grep NEEDED | grep -cv 'libc\.so\|ld-linux')" = 0 ]
	[ "$(nm -g --defined-only prefix/lib/libaqs.a | grep -c ' [A-Z] \([^a]\|a[^q]\)')" = 0 ]
	[ "$(list_exports libaqs-pthread.so | grep -cv '^_*pthread_\|^sem_\|^__asan_default_options')" = 0 ]
}

# If the preload lacked one of these calls, glibc's version would misinterpret the object.
preload_replaces_every_call()
{
	install_to_prefix
	nm -D --defined-only "$(gcc -print-file-name=libc.so.6)" |
		grep -oP ' \K(_*pthread_(mutex|cond|rwlock|barrier)|sem)_\w+' |
		grep -vE 'prioceiling|sem_(close|destroy|unlink)' | sort -u >expected
	list_exports libaqs-pthread.so | sort | comm -23 expected - | diff /dev/null -
}

every_call_has_a_page()
{
	local call page pages=prefix/share/man

	install_to_prefix
	for call in $(list_exports libaqs.so | sed '/^aqs_internal_/d; s/@.*//'); do
		page=$(sed -n '1s/^\.so //p' "$pages/man3/$call.3")
		grep -q "^\\\\fB.*[ *]$call(" "$pages/${page:-man3/$call.3}"
	done
	grep -oP -h '^#define \KAQS_IOC_\w+' prefix/include/linux/*.h | while read -r call; do
		grep -qw "$call" "$pages"/man4/*
	done
	grep -L '^\.so ' "$pages"/man[34]/* | xargs mandoc -Tlint -Wwarning
	man -M "$PWD/$pages" aqs_mutex_trylock | grep 'int aqs_mutex_trylock('
}

uninstall_reverts_staged_install()
{
	local variables=(DESTDIR="$PWD/staging directory" PREFIX=/opt/aqs LIBDIR=/opt/aqs/lib64)

	mkdir -p "staging directory/opt/aqs/bin"
	touch "staging directory/opt/aqs/bin/other"
	run_make install "${variables[@]}"
	grep -x libdir=/opt/aqs/lib64 "staging directory/opt/aqs/lib64/pkgconfig/aqs.pc"
	[ -e "staging directory/opt/aqs/lib64/libaqs.so" ]
	run_make uninstall "${variables[@]}"
	[ "$(find . ! -type d)" = "./staging directory/opt/aqs/bin/other" ]
}

old_compiler_is_rejected()
{
	MAKEFLAGS="" make -s -C "$AQS_SOURCE" O="$PWD" libaqs CC=gcc-12 2>error && return 1
	[ "$(grep -c '' error)" = 1 ]
	grep 'needs GCC 16' error
}

run_tests programs_build_through_pkg_config hosted_library_runs_the_example \
	trainer_links_through_pkg_config \
	commands_run_from_the_prefix exports_match_the_header preload_replaces_every_call \
	every_call_has_a_page old_compiler_is_rejected uninstall_reverts_staged_install
