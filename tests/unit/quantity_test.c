/* Numbers, times and sizes as users type them. */
#include "base/quantity.h"

#include "support/expect.h"

#define REFUSED (-1)

static int64_t time_of(const char *text)
{
    int64_t ns = REFUSED;
    bool parsed = parse_time(text, NS_PER_S, &ns);
    assert_int_equal(parsed, ns != REFUSED);
    return ns;
}

static int64_t size_of(const char *text)
{
    int64_t bytes = REFUSED;
    bool parsed = parse_size(text, &bytes);
    assert_int_equal(parsed, bytes != REFUSED);
    return bytes;
}

TEST(times_take_every_unit)
{
    assert_int_equal(time_of("7ns"), 7);
    assert_int_equal(time_of("7us"), 7000);
    assert_int_equal(time_of("7\u00b5s"), 7000);
    assert_int_equal(time_of("7 MS"), 7000000);
    assert_int_equal(time_of("7s"), 7000000000);
    assert_int_equal(time_of("7"), 7000000000);
    assert_int_equal(time_of("2m"), 120000000000);
    assert_int_equal(time_of("2min"), 120000000000);
    assert_int_equal(time_of("2h"), 7200000000000);
}

TEST(fractions_are_exact)
{
    assert_int_equal(time_of("0.3s"), 300000000);
    assert_int_equal(time_of(".5ms"), 500000);
    assert_int_equal(time_of("5."), 5000000000);
    assert_int_equal(time_of("123456789.123456789s"), 123456789123456789);
    assert_int_equal(size_of("1.5K"), 1536);
}

TEST(sizes_are_powers_of_1024)
{
    assert_int_equal(size_of("3"), 3);
    assert_int_equal(size_of("3B"), 3);
    assert_int_equal(size_of("3k"), 3072);
    assert_int_equal(size_of("3 MB"), 3145728);
    assert_int_equal(size_of("3GiB"), 3221225472);
    assert_int_equal(size_of("3T"), 3298534883328);
}

TEST(what_is_not_a_quantity_or_is_too_large_is_refused)
{
    static const char *const texts[] = {"",
                                        ".",
                                        "s",
                                        "K",
                                        "-1",
                                        "1e3",
                                        "1,5",
                                        "1.2.3",
                                        "0x10",
                                        "nan",
                                        "1m30s",
                                        "5 ms!",
                                        "9223372036854775807",
                                        "99999999999999999999h",
                                        "99999999999999999999T",
                                        "1000000000000000000000000000000000000000000"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_int_equal(time_of(texts[i]), REFUSED);
        assert_int_equal(size_of(texts[i]), REFUSED);
    }
}

TEST(integers_are_whole_decimal_and_in_range)
{
    static const char *const refused[] = {"4", "32", "", "7x", "7.0", "0x7", "99999999999999999999"};
    int64_t value = 0;
    assert_true(parse_integer("010", 5, 31, &value));
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(parse_integer(refused[i], 5, 31, &value));
    assert_int_equal(value, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_take_every_unit),
        cmocka_unit_test(fractions_are_exact),
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(what_is_not_a_quantity_or_is_too_large_is_refused),
        cmocka_unit_test(integers_are_whole_decimal_and_in_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
