# SPDX-License-Identifier: MIT
#
# awk -v output_directory=DIR -v version=VERSION -v date=DATE -f pages.awk HEADER...
#
# Write manual pages from the comments of the headers. Without output_directory, only print the
# file names of the pages.
#
# A comment that starts with "NAME(SECTION): title" begins a page. A header that does not begin a
# page continues the page of the previous header. Every other comment describes the declarations
# that follow it, unless it starts with "Internal:". A function must directly follow its comment
# or another function, and gets a link to its page.
#
# A comment can contain:
#
#   @name		a parameter or a field
#   @name: text		the description of a field, in a kernel-doc comment
#   Title:		a subheading, if it is the whole first line of a paragraph
#   an indented line	text that is shown as it is
#   Return: text	a paragraph for RETURN VALUE; a function needs one unless it returns int
#			(0 or an error number) or void
#   Errors:		a list for ERRORS, up to the next empty line. An item is a line with two
#			spaces, the error's name and its meaning. Further indentation continues it.

BEGIN {
	MAX_SOURCE_WIDTH = 80
	MAX_PROTOTYPE_WIDTH = 70
}

function fail(message)
{
	print FILENAME ":" FNR ": " message >"/dev/stderr"
	failed = 1
	exit 1
}

function escape_roff(text)
{
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	return text
}

# A line that starts with a period or an apostrophe would be a roff request.
function format_line(text)
{
	return (text ~ /^[.']/ ? "\\&" : "") text "\n"
}

function expand_tabs(text,    column)
{
	while (column = index(text, "\t"))
		text = substr(text, 1, column - 1) sprintf("%" (8 - (column - 1) % 8) "s", "") \
			substr(text, column + 1)
	return text
}

function wrap_text(text,    count, i, line, roff, words)
{
	count = split(text, words, " ")
	line = words[1]
	for (i = 2; i <= count; i++) {
		if (length(line " " words[i]) >= MAX_SOURCE_WIDTH || line ~ /\.$/) {
			roff = roff format_line(line)
			line = words[i]
		} else {
			line = line " " words[i]
		}
	}
	return roff format_line(line)
}

# Set parameters in italics, and the names of functions, constants and errors in bold.
function format_prose(text,    roff, word)
{
	text = escape_roff(text)
	while (match(text, /@?[A-Za-z_][A-Za-z_0-9]*/)) {
		word = substr(text, RSTART, RLENGTH)
		if (word ~ /^@/)
			word = "\\fI\\%" substr(word, 2) "\\fP"
		else if (word ~ /^(aqs_|AQS_|CLOCK_|E[A-Z][A-Z][A-Z]+$)/)
			word = "\\fB\\%" word "\\fP"
		roff = roff substr(text, 1, RSTART - 1) word
		text = substr(text, RSTART + RLENGTH)
	}
	return wrap_text(roff text)
}

# Turn " a b" into "a(), b()".
function format_function_list(names)
{
	gsub(/[a-z_0-9]+/, "&(),", names)
	return substr(names, 2, length(names) - 2)
}

# Move the Return: paragraph and the Errors: list of the comment to entry_return and entry_errors.
function extract_results(    count, i, line, mode)
{
	entry_return = entry_errors = ""
	for (i = 1; i <= line_count; i++) {
		line = comment[i]
		if (line == "")
			mode = ""
		else if (sub(/^Return: /, "", line))
			mode = "return"
		else if (line == "Errors:")
			mode = "errors"

		if (mode == "return")
			entry_return = entry_return format_prose(line)
		else if (!mode)
			comment[++count] = line
		else if (match(line, /^  [A-Za-z0-9]+ /))
			entry_errors = entry_errors ".TP\n" (line ~ /^  E/ ? ".B" : ".I") \
				substr(line, 2, RLENGTH - 2) "\n" \
				format_prose(substr(line, RLENGTH))
		else if (line ~ /^   /)
			entry_errors = entry_errors format_prose(line)
		else if (line != "Errors:")
			fail("expected an indented item in the Errors: list, found: " line)
	}
	while (count && comment[count] == "")
		count--
	line_count = count
}

# Format the comment from the line with index first_line to its end.
function format_comment(first_line,    i, line, mode, roff, separator)
{
	for (i = first_line; i <= line_count; i++) {
		line = comment[i]
		if (mode == "verbatim" && line ~ /^[^ \t]/) {
			roff = roff ".EE\n"
			separator = ".PP\n"
			mode = ""
		}
		if (mode == "verbatim") {
			roff = roff format_line(escape_roff(expand_tabs(line)))
			continue
		}
		if (line == "") {
			separator = roff ? ".PP\n" : ""
			mode = ""
			continue
		}

		if (is_kernel_doc && match(line, /^@[a-z_0-9]+: /)) {
			mode = "field"
			roff = roff ".TP\n.I " substr(line, 2, RLENGTH - 3) "\n" \
				format_prose(substr(line, RLENGTH))
		} else if ((separator || !roff) && line ~ /^[A-Z][a-z, ]+:$/) {
			roff = roff ".SS " substr(line, 1, length(line) - 1) "\n"
		} else if (line ~ /^[ \t]/ && mode != "field") {
			mode = "verbatim"
			roff = roff (roff ? ".PP\n" : "") ".EX\n" \
				format_line(escape_roff(expand_tabs(line)))
		} else {
			roff = roff separator format_prose(line)
		}
		separator = ""
	}
	return roff (mode == "verbatim" ? ".EE\n" : "")
}

function format_prototype(text,    count, i, line, parameters, roff)
{
	count = split(text, parameters, ", ")
	line = parameters[1]
	for (i = 2; i <= count; i++) {
		if (length(line ", " parameters[i]) > MAX_PROTOTYPE_WIDTH) {
			roff = roff "\\fB" line ",\\fP\n"
			line = "        " parameters[i]
		} else {
			line = line ", " parameters[i]
		}
	}
	return roff "\\fB" line "\\fP\n"
}

function add_function(text,    name)
{
	gsub(/[ \t]+/, " ", text)
	gsub(/^ |AQS_(CHECK|HOT) | AQS_[A-Z_]+\([a-z]+\)/, "", text)
	match(text, /[a-z_0-9]+\(/)
	name = substr(text, RSTART, RLENGTH - 1)
	if (!has_comment)
		fail(name "() has no comment")
	if (!entry_return && text !~ /^(int|void) [a-z]/)
		fail(name "() returns neither int nor void, so it needs a Return: paragraph")

	if (!entry_return && text ~ /^int /)
		entry_returns_error = 1
	entry_functions = entry_functions " " name
	entry_prototypes = entry_prototypes format_prototype(text)
}

# Add a line of a type or a macro. A comment at its end goes below it, because a page is narrower
# than the source.
function add_code(text,    remark)
{
	# The definition of an opaque type spans three lines, and is shown as a typedef and a size.
	if (match(text, /^\tAQS_OPAQUE\([0-9]+/)) {
		opaque_size = substr(text, 13, RLENGTH - 12)
		sub(/[^\n]*\n$/, "", entry_code)
		return
	}
	if (opaque_size) {
		text = substr(text, 3)
		text = sprintf("%-44s/* %d bytes */",
			"typedef struct " substr(text, 1, length(text) - 3) " " text, opaque_size)
		opaque_size = 0
	} else if (match(text, /[ \t]*\/\*.*\*\/$/)) {
		remark = substr(text, RSTART)
		text = substr(text, 1, RSTART - 1)
		gsub(/^[ \t]*\/\* | \*\/$/, "", remark)
	}

	# The expansion of a function-like macro or of an annotation is internal.
	if (match(text, /^#define [A-Z_]+\([a-z, ]*\)|^#define AQS_[A-Z_]+[ \t]+AQS_/)) {
		text = substr(text, 9, RLENGTH - 8)
		sub(/[ \t]+AQS_$/, "", text)
	}
	if (text ~ /^#define/)
		gsub(/[ \t]+/, " ", text)
	entry_code = entry_code "\\fB" escape_roff(expand_tabs(text)) "\\fP\n"
	if (remark)
		entry_code = entry_code ".fi\n.RS " (text ~ /^\t/ ? 12 : 4) "\n" \
			format_prose(remark) ".RE\n.nf\n"
}

function format_item(heading, roff)
{
	return ".PP\n" heading ".RS 4\n" roff ".RE\n"
}

function format_code(roff)
{
	roff = ".nf\n" roff ".fi\n"
	gsub(/\.nf\n\.fi\n/, "", roff)
	return roff
}

# Distribute a comment and its functions over the sections of the page.
function add_function_entry(    heading)
{
	heading = format_prose(format_function_list(entry_functions))
	page_functions = page_functions entry_functions
	prototypes = prototypes ".PP\n" entry_prototypes
	description = description format_item(heading, entry_text)
	if (entry_errors)
		errors = errors format_item(heading, entry_errors)
	else if (entry_returns_error)
		common_error_functions = common_error_functions entry_functions
	if (entry_returns_error)
		error_functions = error_functions entry_functions
	else
		return_values = return_values \
			format_item(heading, entry_return ? entry_return : "There is no result.\n")
}

function end_entry()
{
	if (entry_functions) {
		add_function_entry()
	} else if (entry_code || entry_text) {
		entry_text = entry_text (entry_return ? ".PP\n" entry_return : "") entry_errors
		if (entry_code && is_kernel_doc)
			description = description format_item(format_code(entry_code), entry_text)
		else if (entry_code)
			description = description format_item(entry_text, format_code(entry_code))
		else
			description = description ".PP\n" entry_text
	}
	entry_code = entry_text = entry_return = entry_errors = entry_returns_error = ""
	entry_functions = entry_prototypes = is_kernel_doc = ""
}

# Omit a section that is empty, and vertical space that a heading or a paragraph already provides.
function format_section(heading, roff)
{
	sub(/^\.PP\n/, "", roff)
	gsub(/\.PP\n\.SS/, ".SS", roff)
	gsub(/\n\n\.EE/, "\n.EE", roff)
	return roff ? ".SH " heading "\n" roff : ""
}

function end_page(    count, file, i, name_list, names)
{
	end_entry()
	if (!page)
		return
	file = page "." section
	page_files[++page_count] = file
	name_list = page
	count = split(page_functions, names)
	for (i = 1; i <= count; i++) {
		if (names[i] == page)
			continue
		name_list = name_list ", " names[i]
		link_roff[names[i] "." section] = ".so man" section "/" file "\n"
	}

	if (error_functions)
		return_values = return_values format_item( \
			format_prose(format_function_list(error_functions)),
			format_prose("The result is 0 on success, or a positive error number."))
	if (common_error_functions)
		errors = errors format_item( \
			format_prose(format_function_list(common_error_functions)),
			format_prose("Only the errors that all calls have in common can occur."))
	if (error_functions && page != "aqs")
		errors = errors ".PP\n.BR aqs (3)\n" \
			"lists the errors that all calls have in common.\n"

	page_roff[file] = ".TH " toupper(page) " " section " \"" date "\" \"aqs " version "\"\n" \
		".nh\n.ad l\n" \
		format_section("NAME", wrap_text(name_list " \\- " escape_roff(title))) \
		format_section("LIBRARY", section == 3 ? "Compile and link with\n" \
			".BR \"pkg\\-config \\-\\-cflags \\-\\-libs aqs\" .\n" : "") \
		format_section("SYNOPSIS", format_code(includes prototypes)) \
		format_section("DESCRIPTION", description) \
		format_section("RETURN VALUE", return_values) \
		format_section("ERRORS", errors)
}

function begin_page(    parts)
{
	split(comment[1], parts, /[()]/)
	if (page "." section != parts[1] "." parts[2]) {
		end_page()
		page = parts[1]
		section = parts[2]
		title = substr(comment[1], index(comment[1], " ") + 1)
		includes = prototypes = description = return_values = errors = ""
		page_functions = error_functions = common_error_functions = ""
	}
	extract_results()
	description = description (description ? ".PP\n" : "") format_comment(2)
	return_values = return_values entry_return
	errors = errors entry_errors
	entry_return = entry_errors = has_comment = ""
}

function end_comment(    header)
{
	is_internal = comment[1] ~ /^(Internal|SPDX-License-Identifier):/
	has_comment = 1
	if (is_internal)
		return
	if (comment[1] ~ /^[a-z_]+\([0-9]\): /) {
		begin_page()
	} else {
		if (is_kernel_doc)
			sub(/^[^-]*- /, "", comment[1])
		extract_results()
		entry_text = format_comment(1)
	}

	header = FILENAME
	sub(/.*(include|uapi)\//, "", header)
	if (!index(includes, "<" header ">"))
		includes = includes ".B #include <" header ">\n"
}

# aqs(3) refers to every page, and every page refers to aqs(3) and aqs(4).
function format_see_also(file,    i, other, roff)
{
	roff = ".SH SEE ALSO\n.BR aqsctl (1)"
	for (i = 1; i <= page_count; i++) {
		other = page_files[i]
		if (other != file && (file == "aqs.3" || other ~ /^aqs\./))
			roff = roff ",\n.BR " substr(other, 1, length(other) - 2) \
				" (" substr(other, length(other)) ")"
	}
	return roff "\n"
}

function write_page(file, roff)
{
	if (!output_directory) {
		print file
		return
	}
	printf "%s", roff >(output_directory "/" file)
	close(output_directory "/" file)
}

/^\/\* clang-format / {
	next
}

/^\/\*/ {
	end_entry()
	in_comment = 1
	line_count = 0
	is_kernel_doc = /^\/\*\*/
}

in_comment {
	comment_line = $0
	in_comment = !sub(/ \*\/$/, "", comment_line)
	if (sub(/^(\/\*| \*) ?/, "", comment_line) && $0 !~ /^\/\*+$/)
		comment[++line_count] = comment_line
	if (!in_comment)
		end_comment()
	next
}

/^$/ {
	if (entry_code || entry_functions)
		end_entry()
	has_comment = 0
	next
}

is_internal || /^#(if|else|endif|include|pragma|define .*_H$)/ || /^(extern "C" \{|\})$/ {
	next
}

declaration || /^[A-Za-z].*aqs_[a-z_0-9]*\(/ {
	declaration = declaration " " $0
	if (/;$/) {
		add_function(declaration)
		declaration = ""
	}
	next
}

{
	add_code($0)
}

END {
	if (failed)
		exit 1
	end_page()
	for (page_file in page_roff)
		write_page(page_file, page_roff[page_file] format_see_also(page_file))
	for (page_file in link_roff)
		write_page(page_file, link_roff[page_file])
}
