# SPDX-License-Identifier: GPL-2.0-only
#
# checkpatch cannot parse C23. This extended-regex script replaces the new syntax with the nearest
# C11 syntax, and preserves line numbers. Only checkpatch reads its output.

# Attributes. A line that contains nothing else becomes a comment.
s|^(\s*)(\[\[[^]]*\]\] ?)+$|\1/* attribute */|
s/^(\s*)(\[\[[^]]*\]\] )+/\1/
s/ ?\[\[[^]]*\]\]//g

s/\bconstexpr\b/const/g
s/\b(thread_local|alignas\([^()]*\)) //g
s/\bauto\b/int/g
s/\btypeof_unqual\b/typeof/g

# An enumeration's underlying type.
s/\b(enum( \w+)?) : [A-Za-z0-9_ ]*\w/\1/

# Digit separators.
:separator
s/\b([0-9][0-9A-Fa-fx]*)'([0-9A-Fa-f]{2})/\1\2/
t separator
