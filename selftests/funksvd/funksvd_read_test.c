// SPDX-License-Identifier: GPL-2.0-only
/* Each form of rating file yields the right rows, or an error that names the cause. */
#include <kselftest_harness.h>

#include "helpers.h"

static int print_row(void *file, const char *user, const char *item, double rating)
{
	fprintf(file, "%s/%s/%g ", user, item, rating);
	return 0;
}

/* Return the rows, or "!" and the error message without the file name. */
static char *scan_bytes(const char *bytes, size_t size, struct funksvd_input input)
{
	size_t length;
	char *text;
	FILE *out = open_memstream(&text, &length);

	input.path = create_memory_file(bytes, size);
	if (funksvd_scan_input(&input, print_row, out)) {
		MUST_OK(strncmp(funksvd_error(), input.path, strlen(input.path)));
		rewind(out);
		fprintf(out, "!%s%c", funksvd_error() + strlen(input.path) + 2, 0);
	}
	fclose(out);
	return text;
}

/*
 * @expected is the rows, or "!" and the start of the error message. The arguments after @text
 * initialise a &struct funksvd_input.
 */
#define READS(expected, text, ...)                   \
	expect_result(_metadata, __LINE__, expected, \
		      scan_bytes(text, sizeof(text) - 1, (struct funksvd_input){ __VA_ARGS__ }))

static void expect_result(struct __test_metadata *_metadata, int line, const char *expected,
			  char *actual)
{
	EXPECT_EQ(0, strncmp(expected, actual, strlen(expected) + (*expected != '!')))
	TH_LOG("line %d: %s", line, actual);
	free(actual);
}

#define ROWS   "1/07/4.5 2/b/3 "
#define MARKET "%%MatrixMarket matrix coordinate real "

TEST(separators)
{
	READS(ROWS, "1,07,4.5\n2,b,3\n");
	READS(ROWS, "1\t07\t4.5\n2\tb\t3\n");
	READS(ROWS, "1;07;4,5\n2;b;3\n");
	READS(ROWS, "1|07|4.5\n2|b|3\n");
	READS(ROWS, "1::07::4.5::978300760\n2::b::3::978300761\n");
	READS(ROWS, "  1   07 \t4,5 \r\n2\tb 3\n");
}

TEST(quotes_and_line_ends)
{
	READS(ROWS, "\"1\", \"07\",\"4,5\"\n2 ,b, 3\n");
	READS(ROWS, "user,item,rating\r\n1,07,4.5\r2,b,3");
	READS(ROWS, "\n\n1,07,4.5\n,,\n \t\n2,b,3\n\n");
}

TEST(encodings)
{
	READS(ROWS, "\357\273\2771,07,4.5\n2,b,3\n");
	READS("1/\xc3\xa9/3 ", "\377\3761\0\t\0\351\0\t\0\063\0\r\0\n\0");
	READS("1/\xc3\xa9/3 ", "1,\xe9,3\n", .format.encoding = "latin1");
	READS("!the text is not valid ASCII", "1,\xe9,3\n", .format.encoding = "ASCII");
	READS("!unknown encoding \"morse\"", "1,2,3\n", .format.encoding = "morse");
}

/* These decoders hold a character back, in case a combining character follows it. */
TEST(last_character_is_decoded)
{
	READS("u/itemA/5 ", "5,u,itemA", .format = { "2,3,1", "CP1258" });
	READS("u/\xd7\x90\xd7\x91/5 ", "5,u,\xe0\xe1", .format = { "2,3,1", "CP1255" });
	READS("u/itemA/5 ", "5,u,itemA", .format = { "2,3,1", "TCVN" });
}

TEST(titles_and_headers)
{
	READS(ROWS, "Ratings, March 2024\n\n1,07,4.5\n2,b,3\n");
	READS(ROWS, "sep=;\nUser movie ratings;;\nuserId;movieId;rating\n1;07;4.5\n2;b;3\n");
	READS(ROWS, "Ratings of 2024\nuser item rating\n1 07 4.5\n2 b 3\n");
	READS(ROWS, "# version 2\n% made by hand\n1 07 4.5\n2 b 3\n");
	READS(ROWS, ",Rating,Title,Movie ID,user_id\n0,4.5,x,07,1\n1,3,y,b,2\n");
	READS(ROWS, "Who,What,Values\nitem,user,rating\n07,1,4.5\nb,2,3\n");
}

TEST(chosen_columns)
{
	READS(ROWS, "N,B,A\n4.5,07,1\n3,b,2\n", .format.columns = "a,b,n");
	READS(ROWS, "user,item,rating\n4.5,07,1\n3,b,2\n", .format.columns = "3,2,1");
}

TEST(named_columns)
{
	READS(ROWS, "customer_id,product_id,price,review_score\n1,07,9.99,4.5\n2,b,20,3\n");
	READS(ROWS, "title,user_id,parent_asin,rating\nGood,1,07,4.5\nFair,2,b,3\n");
	READS(ROWS, "id,user,movie,movie_id,avg_rating,rating\n8,1,Up,07,4,4.5\n9,2,It,b,2,3\n");
	READS(ROWS, "reviewerID,reviewerName,asin,vote,overall\n1,Al,07,9,4.5\n2,Bo,b,0,3\n");
	READS(ROWS, "user_name,title,value,comment\n1,07,4.5,good\n2,b,3,fair\n");
	READS(ROWS, "user,item,rating,2024\n1,07,4.5,x\n2,b,3,y\n");
}

TEST(ambiguous_names_are_refused)
{
	READS("!line 1: the header names no user column; specify --columns",
	      "wer,was,note\n1,07,4.5\n");
	READS("!line 1: the header names no user", "id,pupil,course,rating\n1,2,3,4\n");
	READS("!line 1: the header names no rating", "user,item,price\n1,2,3\n");
	READS("!line 1: the header names no rating", "user,item\n1,2\n");
	READS("!line 2: the header names no rating", ",,mean\nitem,user,\n1,2,3\n");
	READS("!line 1: the rating could be column 3 (\"my_rating\") or 4 (\"rating\"); specify",
	      "user,item,my_rating,rating\n1,2,3,7.1\n");
	READS("!line 1: the rating could be column 3", "user,item,rating,al_score\n1,2,7.1,3\n");
	READS("!line 1: the rating could be column 3", "user,item,value,mark\n1,2,9.99,3\n");
	READS("!line 1: the item could be column 4", "user,listing,rating,title\n1,2,3,Good\n");
	READS("!line 1: the item could be column 2", "user,track_id,artist_id,rating\n1,2,3,4\n");
	READS("!line 1: the item could be column 3", "user,song,artist_id,rating\n1,2,3,4\n");
	READS("!line 1: the user could be column 1", "user_id,member_id,item,rating\n1,2,3,4\n");
	READS(ROWS, "wer,was,note\n1,07,4.5\n2,b,3\n", .format.columns = "1,2,3");
}

TEST(ambiguous_positions_are_refused)
{
	READS("!line 1: no header names the columns, and column 4", "1,7,8,4\n2,7,9,5\n");
	READS("!line 1: column 3 contains timestamps", "1,7,1700000000\n2,7,1700000001\n");
	READS("!line 1: column 3 contains timestamps", "1,7,1700000000123\n");
	READS("7/8/4 ", "1,7,8,4\n", .format.columns = "2,3,4");
	READS(ROWS, "1,07,4.5,2024-01-31,good\n2,b,3,2024-02-01,fair\n");
}

TEST(generated_column_names)
{
	READS("!line 1: the row could be column numbers or a rating; specify --header",
	      "0,1,2\n1,07,4.5\n2,b,3\n");
	READS(ROWS, "0,1,2\n1,07,4.5\n2,b,3\n", .header = FUNKSVD_HEADER_YES);
	READS("0/1/2 " ROWS, "0,1,2\n1,07,4.5\n2,b,3\n", .header = FUNKSVD_HEADER_NO);
	READS("!line 1: the row could be column numbers", "0,1\n5,6\n", .format.pairs = true);
	READS("!line 1: the row could be column numbers", "0\t1\t2\t3\n5\t6\t4\t978300760\n");
	READS(ROWS, ",0,1,2\n0,1,07,4.5\n1,2,b,3\n");
	READS(ROWS, "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",1,\"07\",4.5\n\"2\",2,\"b\",3\n");
	READS(ROWS, "_c0,_c1,_c2\n1,07,4.5\n2,b,3\n");
	READS("1/2/3 ", "1,2,3\n");
}

TEST(r_row_names)
{
	READS(ROWS, "\"item\" \"user\" \"rating\"\n\"1\" \"07\" 1 4.5\n\"5\" \"b\" 2 3\n");
	READS(ROWS, "user\titem\trating\n1\t1\t07\t4.5\n2\t2\tb\t3\n");
	READS(ROWS, "\"user\",\"item\",\"rating\"\n\"1\",1,\"07\",4.5\n\"2\",2,\"b\",3\n");
	READS(ROWS, "\"V1\" \"V2\" \"V3\"\n\"1\" 1 \"07\" 4.5\n\"2\" 2 \"b\" 3\n");
	READS(ROWS, "\"a\" \"b\" \"c\"\n\"1\" 1 \"07\" 4.5\n\"2\" 2 \"b\" 3\n",
	      .format.columns = "a,b,c");
	READS("Lee, Al/Up/4 ", "\"user\" \"item\" \"rating\"\n\"1\" \"Lee, Al\" \"Up\" 4\n");
	READS("!line 1: column 4 contains timestamps", "user item rating\n1 2 3 1700000000\n");
}

TEST(numpy_header)
{
	READS("7/101/2.5 ", "# item user rating\n1.010000e+02 7.000000e+00 2.500000e+00\n");
	READS("7/101/2.5 ", "# item,user,rating\n101.000,7.000,2.500\n");
	READS("7/101/2.5 ", "# item,user,rating\n101 7 2.5\n");
	READS(ROWS, "# user ratings\n1 07 4.5\n2 b 3\n");
}

TEST(sql_client_tables)
{
	READS(ROWS,
	      " user_id | item_id | rating\n---------+---------+--------\n  1 | 07 | 4.5\n  2 | b | 3\n(2 rows)\n");
	READS(ROWS,
	      "+---+\n| user | item | rating |\n+---+\n| 1 | 07 | 4.5 |\n| 2 | b | 3 |\n+---+\n");
	READS(ROWS, "user,item,rating\n----,----,------\n1,07,4.5\n2,b,3\n\n(2 rows affected)\n");
	READS(ROWS, "user  item  rating\n----  ----  ------\n1     07    4.5\n2     b     3\n");
	READS("1/2/3 ",
	      "\u250c\u2500\u2500\u2500\n\u2502 user \u2502 item \u2502 rating\n\u2502 1 \u2502 2 \u2502 3\n");
	READS(ROWS, "user,item,rating\n1,07,4.5\nuser,item,rating\n2,b,3\n");
}

TEST(wide_tables)
{
	READS("!line 1: the header has numbers, as in a table with a column per item; specify --wide",
	      "userId,7,8,9\n1,4,0,0\n2,0,0,3\n");
	READS("!line 1: the header has numbers", ",7,8,9\n1,4,,\n2,,,3\n");
	READS("!line 1: the header names no item column", "user,Up,It,Heat\n1,4,0,0\n");
	READS("!line 1: the row could be a title", "userId,7,8\n1,4,0\n2,0,3\n3,1,1\n");
	READS("!line 1: no header names the columns", "4 0 0 1\n0 0 3 2\n");
	READS(ROWS, "userId,07,b\n1,4.5,0\n2,0.0,3\n", .wide = "0");
	READS(ROWS, ",userId,07,b\n0,1,4.5,\n1,2,,3\n", .wide = "");
	READS(ROWS, "Ratings,,\n,07,b\n1,4.5,\n2,,3\n", .wide = "");
	READS(ROWS, "\"07\" \"b\"\n\"1\" 4.5 NA\n\"2\" NA 3\n", .wide = "NA");
	READS("!line 2: field 3 (rating): \"NA\" is not", "user,a,b\n1,4,NA\n", .wide = "0");
	READS("!line 1: --wide requires a header of distinct", "4 0 0 1\n0 0 3 2\n", .wide = "0");
}

TEST(formatted_integer_ids)
{
	READS("1/-20/3 0/5/4 ", "1.0,-20.00,3\n0.0,5,4\n");
	READS("1/2/3.5 ", "1,0;2,0;3,5\n");
	READS("100000/12000000/3 ", "1e+05,1.2e+07,3\n");
	READS("12340000/5/3 ", "1.234E7,5,3\n");
	READS("7/1009/3 2000/8/4 ", "7,\"1,009\",3\n\"2,000\",8,4\n");
	READS("7/1009/3.5 2000/8/4 ", "7;1.009;3,5\n2 000;8;4\n");
	READS("1.5/12e3/3 1.10/007.0/4 ", "1.5,12e3,3\n1.10,007.0,4\n");
	READS("555 123 456/a/3 ", "555 123 456,a,3\n");
	READS("1.0/1.23E+12/3 ", "1.0,1.23E+12,3\n", .verbatim_ids = true);
	READS("!line 1: field 2 (item): \"9.78031E+12\" is a rounded", "1,9.78031E+12,3\n");
	READS("!line 1: field 1 (user): \"1.2345678901234568e+17\" is a rounded",
	      "1.2345678901234568e+17,1,3\n");
	READS("!line 2: field 1 (user): \"1.000\" could have", "1;2;3\n1.000;2;4\n");
	READS("1/2/3 1000/2/4 ", "1;2;3\n1.000;2;4\n", .format.decimal = ',');
}

TEST(missing_ids)
{
	READS("!line 3: field 1 (user): \"NA\" is a missing value", "1,2,3\n2,2,4\nNA,2,5\n");
	READS("!line 2: field 2 (item): \"\\N\" is a missing", "1\t2\t3\n2\t\\N\t4\n3\t2\t5\n");
	READS("NO/a/3 NA/a/4 ", "NO,a,3\nNA,a,4\n");
	READS("1/2/3 2/2/4 NA/2/5 ", "1,2,3\n2,2,4\nNA,2,5\n", .verbatim_ids = true);
}

TEST(ids_are_text)
{
	READS("a, \"b\"/x\ny/1 #c/5\" disk/2 ", "\"a, \"\"b\"\"\",\"x\ny\",1\n#c,5\" disk,2\n");
	READS("a:b/c::d/1 ", "a:b::\"c::d\"::1\n");
}

TEST(numbers)
{
	READS("a/a/-1.5 a/b/200 a/c/0.5 a/d/1.234 ", "a,a,-1.5\na,b,+2e2\na,c,.5\na,d,1.234\n");
	READS("a/a/1.234 a/b/2.5 ", "a;a;1,234\na;b;2,5\n");
	READS("a/a/1234.5 ", "a;a;1.234,5\n", .format.decimal = ',');
}

TEST(pairs)
{
	READS("al/Up/0 bo/Song/0 ", "al,Up\nbo,Song\n", .format.pairs = true);
	READS("1/Toy Story 2/0 ", "1,Toy Story 2\n", .format.pairs = true);
	READS("Al Lee/5/0 ", "Al Lee\t5\n", .format.pairs = true);
	READS("al/Up/0 ", "item,user\nUp,al\n", .format.pairs = true);
}

TEST(matrix_market)
{
	READS("1/2/4.5 3/1/2 ", MARKET "general\n% note\n3 2 2\n1 2 4.5\n3 1 2\n");
	READS("2/1/4 1/2/4 2/2/1 ", MARKET "symmetric\n2 2 2\n2 1 4\n2 2 1\n");
	READS("!1 entries where the size line has 2", MARKET "general\n3 2 2\n1 2 4\n");
	READS("!line 3: field 2: \"3\" is not an index", MARKET "general\n3 2 1\n1 3 4\n");
}

TEST(bad_rows)
{
	READS("!line 3: field 3 (rating): \"x\" is not a number", "1,2,3\r\n\r\n1,3,x\r\n");
	READS("!line 1: field 3 (rating): \"x\" is not", "u1,i1,x\nu2,i2,3\n");
	READS("!line 1: field 3 (rating): \"NaN\" is not", "al,Up,NaN\nbo,It,3\n");
	READS("!line 2: field 3 (rating): \"1e99\" is out of range", "1,2,3\n1,3,1e99\n");
	READS("!line 2: field 3 (rating) is missing", "1,2,3\n1,3\n");
	READS("!line 1: field 3 (rating) is missing", "1,2\n3,4,5\n");
	READS("!line 2: field 2 (item) is empty", "1,2,3\n1,,3\n");
	READS("!line 1: field 3 (rating) is empty", "1\t2\t\t978300760\n1\t3\t4\t978300760\n");
	READS("!line 2: 4 fields where the header has 3", "user,item,rating\n1,2,3,5\n");
}

TEST(ambiguous_files)
{
	READS("!line 1: field 3 (rating): \"1,234\" could have", "a;a;1,234\n");
	READS("!line 1: field 3 (rating): \"1.234\" could have", "a;a;1.234\na;b;2,5\n");
	READS("!line 1: the row could be a title", "Ratings of 2024\n1 2 3\n1 3 4\n2 2 5\n");
	READS("!line 1: the rating could be column 3", "user,item,rating,Rating\n1,2,3,4\n");
	READS("!line 1: the header names no rating", "user,item,timestamp\n1,2,3\n");
	READS("!line 1: the header has no column \"z\"", "a,b,c\n1,2,3\n",
	      .format.columns = "a,b,z");
}

TEST(malformed_files)
{
	READS("!line 2: a quote is never closed", "1,2,3,a\n1,3,4,\"b\n1,4,5,c\n");
	READS("!line 2: a quote is not closed", "1,2,3,a\n1,3,4,\"b\n1,4,5,\"c\"\n");
	READS("!line 1: field 2 (item): \"\\xe9\" is not UTF-8", "1,\xe9,3\n");
	READS("!line 2: field 3 (rating): \"\\x1b[2J\"", "1,2,3\n1,3,\x1b[2J\n");
	READS("!line 1: a NUL byte", "PK\3\4\0\0");
	READS("!the file is JSON", "{\"user\":1,\"item\":2,\"rating\":3}\n");
	READS("!no ratings", "");
	READS("!no ratings", "user,item,rating\n");
}

/* Every line end falls on the edge of the reader's buffer in one of these files. */
TEST(line_numbers_across_buffers)
{
	for (int shift = 0; shift < 8; shift++) {
		size_t size;
		char *text, *actual;
		FILE *file = open_memstream(&text, &size);

		fprintf(file, "%*s", shift, "");
		for (int i = 0; i < 50000; i++)
			fputs("1,2,3\r\n", file);
		fputs("1,2\r\n", file);
		fclose(file);
		actual = scan_bytes(text, size, (struct funksvd_input){});
		EXPECT_STREQ("!line 50001: field 3 (rating) is missing", actual);
		free(actual);
		free(text);
	}
}

TEST(long_ids_and_the_limit)
{
	static char text[FUNKSVD_MAX_ROW_BYTES + 8];
	struct funksvd_ratings *ratings;

	memcpy(memset(text, 'x', 1000000) + 1000000, ",b,1", 5);
	ASSERT_EQ(0, funksvd_read(create_memory_file(text, strlen(text)), nullptr, &ratings));
	EXPECT_EQ(1000000, strlen(funksvd_ratings_user(ratings, 0)));
	memset(text, 'x', sizeof(text));
	EXPECT_EQ(EOVERFLOW,
		  funksvd_read(create_memory_file(text, sizeof(text)), nullptr, &ratings));
}

TEST(last_duplicate_is_kept)
{
	static const char text[] = "1,a,9\n01,a,2\n1,b,3\n1,a,8\n1,a,1\n";
	const struct funksvd_summary *summary;
	struct funksvd_ratings *ratings;

	ASSERT_EQ(0, funksvd_read(create_memory_file(text, strlen(text)), nullptr, &ratings));
	summary = funksvd_ratings_summary(ratings);
	EXPECT_EQ(2, summary->users);
	EXPECT_EQ(3, summary->ratings);
	EXPECT_EQ(2, summary->repeats);
	EXPECT_TRUE(summary->min == 1 && summary->max == 3 && summary->mean == 2);
}

/*
 * Rate one pair 5 at @first_time and then 1 at @second_time. Return the rating that is kept, or -1
 * if the times cannot be ordered.
 */
static double read_duplicate(const char *first_time, const char *second_time, const char *columns)
{
	struct funksvd_format format = { .columns = columns };
	struct funksvd_ratings *ratings;
	char text[256];

	snprintf(text, sizeof(text), "user;date;item;rating\na;%s;b;5\na;%s;b;1\n", first_time,
		 second_time);
	if (funksvd_read(create_memory_file(text, strlen(text)), &format, &ratings))
		return strstr(funksvd_error(), "USER,ITEM,RATING,none") ? -1 : -2;
	return funksvd_ratings_summary(ratings)->mean;
}

TEST(newest_duplicate_is_kept)
{
	/* Each row has a later time and an earlier one. */
	static const char *const times[][2] = {
		{ "1000000000", "999999999" },
		{ "45300.5", "45300.25" },
		{ "2024-03-01", "2024-02-29 23:59:59" },
		{ "2024-01-01T00:00:00.25Z", "2024-01-01T00:00:00.125Z" },
		{ "2023-12-31 23:00:00-05", "2024-01-01 08:00:00+05:30" },
		{ "01/02/2024", "31/01/2024" },
		{ "2/1/24", "1/31/24" },
		{ "01.03.2024", "02.01.2024" },
		{ "1/31/2024 1:00 PM", "1/31/2024 12:30 PM" },
		{ "5 Apr 2024", "Jan 9, 2024" },
		{ "01-Feb-24", "31-DEC-99" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		EXPECT_TRUE(read_duplicate(times[i][0], times[i][1], nullptr) == 5 &&
			    read_duplicate(times[i][1], times[i][0], nullptr) == 1)
		TH_LOG("%s", times[i][0]);
	}
	EXPECT_EQ(1, read_duplicate("7", "7", nullptr));
	EXPECT_EQ(5, read_duplicate("8", "7", "1,3,4"));
	EXPECT_EQ(5, read_duplicate("8", "7", "1,3,4,date"));
	EXPECT_EQ(1, read_duplicate("8", "7", "1,3,4,none"));
}

TEST(unordered_duplicates_are_refused)
{
	EXPECT_EQ(-1, read_duplicate("01/02/2024", "02/01/2024", nullptr));
	EXPECT_EQ(-1, read_duplicate("2024-01-02", "1700000000", nullptr));
	EXPECT_EQ(-1, read_duplicate("2024-01-02", "", nullptr));
	EXPECT_EQ(-1, read_duplicate("today", "yesterday", nullptr));
}

TEST(item_average_is_refused)
{
	struct funksvd_format format = {};
	struct funksvd_ratings *ratings;
	size_t size;
	char *text;
	FILE *file = open_memstream(&text, &size);

	fputs("user,item,rating,note\n", file);
	for (int i = 0; i < 100; i++)
		fprintf(file, "%d,%d,3.%d,%d\n", i / 10, i % 10, i % 10, i % 7);
	fclose(file);
	EXPECT_EQ(EINVAL, funksvd_read(create_memory_file(text, size), &format, &ratings));
	EXPECT_NE(NULL, strstr(funksvd_error(), "one value per item"));
	format.columns = "user,item,rating";
	EXPECT_EQ(0, funksvd_read(create_memory_file(text, size), &format, &ratings));
}

TEST(encoded_file_size_is_limited)
{
	struct funksvd_format format = { .encoding = "latin1" };
	const char *path = create_memory_file("1,2,3\n", 6);

	/* The file is sparse, and is refused before it is read. */
	ASSERT_EQ(0, truncate64(path, FUNKSVD_MAX_ENCODED_BYTES + 1));
	EXPECT_EQ(EOVERFLOW, funksvd_scan(path, &format, print_row, stderr));
}

TEST_HARNESS_MAIN
