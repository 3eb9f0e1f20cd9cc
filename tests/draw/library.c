/* The public interface, through the shared library, as a binding uses it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include <whylate/draw.h>

static void figures_come_as_text(void **state)
{
    (void)state;
    static const char table[] = "id,sent_ns,done_ns\n1,1000,1100\n2,2000,2900\n3,3000,3100\n";
    char path[] = "/tmp/whylate-draw-XXXXXX";
    int file = mkstemp(path);
    assert_int_equal(write(file, table, sizeof table - 1), sizeof table - 1);
    close(file);
    struct whylate_error error;
    struct whylate_reader *reader = whylate_reader_open(path, NULL, &error);
    assert_non_null(reader);
    struct whylate_figures *figures = whylate_figures_read(reader, NULL, &error);
    unlink(path);
    assert_non_null(figures);
    assert_string_equal(whylate_figure_name(figures, 0), "waterfall");
    assert_null(whylate_figure_name(figures, 5));

    char *svg = whylate_figure_svg(figures, NULL, &error);
    char *html = whylate_report_html(figures, &error);
    assert_non_null(strstr(svg, ">message 2 took 900 ns; typical is 100 ns<"));
    assert_non_null(strstr(html, "<h1>message 2 took 900 ns; typical is 100 ns</h1>"));
    assert_null(whylate_figure_svg(figures, "timeline", &error));
    assert_non_null(strstr(error.message, "is not a slot trace"));
    free(svg);
    free(html);
    whylate_figures_free(figures);
    whylate_reader_close(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(figures_come_as_text)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
