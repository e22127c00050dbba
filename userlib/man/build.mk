# SPDX-License-Identifier: MIT
#
# The manual pages of the library and of the device, which are generated from the headers. Each
# command generates its own page from its --help output.

man-script := $(here)/pages.awk
man-sources := $(top)/userlib/include/aqs.h $(sort $(wildcard $(top)/uapi/linux/*.h))
header-pages := $(addprefix $(O)/man/,$(sort $(shell awk -f $(man-script) $(man-sources))))
manpages += $(header-pages)

.PHONY: header-pages
header-pages: $(O)/man/aqs.3

# One run of the script writes all of the pages.
$(filter-out %/aqs.3,$(header-pages)): $(O)/man/aqs.3 ;
$(O)/man/aqs.3: $(man-script) $(man-sources)
	$(call step,MAN) awk -v output_directory=$(@D) -v version=$(AQS_VERSION) \
		-v date=$$(date -u -d @$${SOURCE_DATE_EPOCH:-$$(date +%s)} +%F) -f $^
