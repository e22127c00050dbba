// SPDX-License-Identifier: MIT
/* The per-thread error message, and escaping of user-supplied text for terminals. */
#include <stdarg.h>
#include <stdio.h>
#include <unictype.h>
#include <unistr.h>

#include "util.h"

static thread_local char message[1024];

const char *funksvd_error(void)
{
	return message;
}

void fsvd_set_error(const char *fmt, ...)
{
	char text[sizeof(message)];
	va_list args;

	va_start(args, fmt);
	/* NOLINTNEXTLINE(clang-analyzer-security.VAList): it does not model C23's va_start(). */
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	memcpy(message, text, strlen(text) + 1);
}

const char *funksvd_escape(char *buf, size_t size, const char *text)
{
	size_t used = 0;

	while (*text && used + sizeof("\\xNN...") <= size) {
		ucs4_t c;
		int len = u8_strmbtouc(&c, (const uint8_t *)text);

		if (len > 0 && !uc_is_cntrl(c) && !uc_is_property_bidi_control(c)) {
			memcpy(buf + used, text, len);
			used += len;
			text += len;
		} else {
			used += sprintf(buf + used, "\\x%02x", (unsigned char)*text++);
		}
	}
	snprintf(buf + used, size - used, "%s", *text ? "..." : "");
	return buf;
}
