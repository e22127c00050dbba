#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Tests find_package(aqs) on an installed tree. The cmake on PATH must be release 4.4 or later.

here=$(dirname "$(realpath "$0")")
# shellcheck source=../harness/ktap.sh
. "$here/../harness/ktap.sh"

# The layout is that of the Debian packages. The tree is staged, so it is never at its own PREFIX.
install_tree()
{
	library_directory=$PWD/root/usr/lib/$(cc -print-multiarch)
	make -s -C "$AQS_SOURCE" O="$AQS_BUILD" install DESTDIR="$PWD/staging" PREFIX=/usr \
		LIBDIR="${library_directory#"$PWD/root"}"
	mv staging root
	unset MAKEFLAGS MAKELEVEL
}

# configure_project SOURCE_DIRECTORY OPTION...
configure_project()
{
	cmake --fresh -Werror=dev -S "$1" -B build -DCMAKE_PREFIX_PATH="$PWD/root/usr" "${@:2}"
}

# can_find ARGUMENTS [OPTION...]: succeed if find_package(aqs ARGUMENTS) accepts the tree.
can_find()
{
	cat >CMakeLists.txt <<-EOF
		cmake_minimum_required(VERSION 4.4)
		project(query LANGUAGES NONE)
		find_package(aqs $1 REQUIRED PATHS "$library_directory/cmake/aqs" NO_DEFAULT_PATH)
	EOF
	configure_project . "${@:2}"
}

cannot_find()
{
	! can_find "$@"
}

# write_consumer TARGET
write_consumer()
{
	cat >CMakeLists.txt <<-EOF
		cmake_minimum_required(VERSION 4.4)
		project(consumer LANGUAGES C)
		find_package(aqs REQUIRED)
		find_package(aqs REQUIRED)
		add_executable(consumer "$here/consumer.c")
		target_link_libraries(consumer PRIVATE $1)
	EOF
}

service_builds_from_moved_tree()
{
	install_tree
	configure_project "$AQS_SOURCE/userlib/examples/service"
	cmake --build build
	ldd build/service | grep -F "libaqs.so.2 => $library_directory/"
	build/service 2>stderr && return 1
	grep 'usage: service JOB_COUNT' stderr
}

tree_is_found_through_symbolic_link()
{
	install_tree
	ln -s usr/lib root/lib
	write_consumer aqs::aqs
	configure_project . -Daqs_DIR="${library_directory/root\/usr/root}/cmake/aqs"
	cmake --build build
	build/consumer
}

hosted_library_is_optional()
{
	install_tree
	write_consumer aqs::hosted
	configure_project .
	cmake --build build
	ldd build/consumer | grep -F "libaqs-hosted.so.2 => $library_directory/"
	build/consumer
	can_find 'COMPONENTS hosted'

	rm "$library_directory"/libaqs-hosted.*
	can_find 'OPTIONAL_COMPONENTS hosted'
	cannot_find 'COMPONENTS hosted' 2>stderr
	grep 'The component hosted is not installed' stderr
}

version_requests_are_checked()
{
	local request version

	install_tree
	version=$(sed -n 's/^Version: //p' "$library_directory/pkgconfig/aqs.pc")
	for request in '' "${version%.*}" "$version EXACT" "0.1...$version" '0.1...<99'; do
		can_find "$request"
	done
	for request in 0.1 "${version%.*}.999" 99 "0.1...<$version" 98...99; do
		cannot_find "$request"
	done
	cannot_find '' -DCMAKE_SIZEOF_VOID_P=4
}

run_tests service_builds_from_moved_tree tree_is_found_through_symbolic_link \
	hosted_library_is_optional version_requests_are_checked
