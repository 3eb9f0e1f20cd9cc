/* The YAML tree: values as people write them, and a message with the line for each mistake. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/yaml.h"

#include <cmocka.h>

static struct whylate_error error;

static struct wly_yaml *parse(const char *text)
{
    return wly_yaml_parse("f.yaml", text, strlen(text), &error);
}

static void assert_message(const char *part)
{
    if (!strstr(error.message, part)) {
        fail_msg("\"%s\" lacks \"%s\"", error.message, part);
    }
}

static void reads_values_from_a_windows_file(void **state)
{
    (void)state;
    struct wly_yaml *root = parse("\xEF\xBB\xBF"
                                  "base: &b {Steps: 1_000, gain: 1}\r\n"
                                  "run:\r\n  <<: *b\r\n  gain: -2.5\r\n  warm-up: 2 ms\r\n"
                                  "  low: -9223372036854775808\r\n  quiet: Yes\r\n");
    const struct wly_yaml *run = wly_yaml_get(root, "run");
    uint64_t steps = 0, warm_up_ns = 0, absent = 7;
    int64_t low = 0;
    double gain = 0;
    bool quiet = false;
    assert_int_equal(wly_yaml_u64(wly_yaml_get(run, "steps"), &steps, &error), 0);
    assert_int_equal(wly_yaml_u64(wly_yaml_get(run, "absent"), &absent, &error), 0);
    assert_int_equal(wly_yaml_duration(wly_yaml_get(run, "warm_up"), &warm_up_ns, &error), 0);
    assert_int_equal(wly_yaml_i64(wly_yaml_get(run, "low"), &low, &error), 0);
    assert_int_equal(wly_yaml_f64(wly_yaml_get(run, "gain"), &gain, &error), 0);
    assert_int_equal(wly_yaml_bool(wly_yaml_get(run, "quiet"), &quiet, &error), 0);
    assert_true(steps == 1000 && absent == 7 && warm_up_ns == 2000000);
    assert_true(low == INT64_MIN && gain == -2.5 && quiet);

    assert_int_equal(wly_yaml_u64(wly_yaml_get(run, "gain"), &steps, &error), -1);
    assert_message("f.yaml:4: gain is \"-2.5\"; write a whole number");
    wly_yaml_free(root);
}

static void names_the_nearest_key(void **state)
{
    (void)state;
    struct wly_yaml *root = parse("steps: 1\n\nperoid: 2\n");
    assert_int_equal(wly_yaml_check_keys(root, (const char *[]){"steps", "period", NULL}, &error),
                     -1);
    assert_message("f.yaml:3: unknown key \"peroid\"; did you mean \"period\"?");
    wly_yaml_free(root);
}

static void refuses_mistakes_with_their_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a: 1\na: 2\n", "f.yaml:2: \"a\" is given twice"},
        {"a:\n\tb: 1\n", "f.yaml:2: not YAML"},
        {"a: 1\n---\nb: 2\n", "f.yaml:3: a second document"},
        {"a: 1\nb: *miss\n", "f.yaml:2: this alias has no anchor"},
        {"a: &a [*a]\n", "f.yaml:1: this alias has no anchor"},
        {"a: !l1.hit\n", "f.yaml:1: YAML reads text that starts with !"},
        {"a: 1\n# caf\xE9 noir\n", "f.yaml:2: invalid trailing UTF-8 octet; save the file as"}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        assert_null(parse(cases[i][0]));
        assert_message(cases[i][1]);
    }
}

static void refuses_input_past_the_limits(void **state)
{
    (void)state;
    static char text[100000];
    memset(text, '[', sizeof text - 1);
    assert_null(parse(text));
    assert_message("nested more than 32 deep");

    int used = sprintf(text, "k0: &k0 [x, x, x, x]\n");
    for (int i = 0; i < 20; i++) {
        used += sprintf(text + used, "k%d: &k%d [*k%d, *k%d, *k%d]\n", i + 1, i + 1, i, i, i);
    }
    assert_null(parse(text));
    assert_message("more than 200,000 values");

    assert_null(wly_yaml_load("/dev/zero", &error));
    assert_message("larger than 4 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(reads_values_from_a_windows_file),
                                       cmocka_unit_test(names_the_nearest_key),
                                       cmocka_unit_test(refuses_mistakes_with_their_line),
                                       cmocka_unit_test(refuses_input_past_the_limits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
