/* Output files appear whole or not at all: after a commit, a discard, a full disk and a kill. */
#include <dirent.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/output.h"

static struct whylate_error error;

/* Counts the entries of the current directory, hidden ones too, and removes them if asked. */
static int visit_entries(bool removing)
{
    DIR *directory = opendir(".");
    int count = 0;
    for (struct dirent *entry; (entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            count++;
            assert_int_equal(removing ? remove(entry->d_name) : 0, 0);
        }
    }
    closedir(directory);
    return count;
}

static int enter_scratch(void **state)
{
    *state = strdup("/tmp/whylate-output-XXXXXX");
    return mkdtemp(*state) ? chdir(*state) : -1;
}

static int leave_scratch(void **state)
{
    visit_entries(true);
    int result = rmdir(*state);
    free(*state);
    return result;
}

static struct wly_output *begin(const char *path, const char *text)
{
    struct wly_output *output = wly_output_open(path, &error);
    assert_non_null(output);
    fputs(text, wly_output_file(output));
    return output;
}

static void assert_holds(const char *path, const char *expected)
{
    char text[32] = "";
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    assert_non_null(fgets(text, sizeof text, file));
    fclose(file);
    assert_string_equal(text, expected);
}

static void the_old_file_stays_until_the_commit(void **state)
{
    (void)state;
    assert_int_equal(wly_output_commit(begin("out", "old"), &error), 0);
    wly_output_discard(begin("out", "given up"));
    struct wly_output *output = begin("out", "new");
    fflush(wly_output_file(output));
    assert_holds("out", "old");
    assert_int_equal(wly_output_commit(output, &error), 0);
    assert_holds("out", "new");
    assert_int_equal(visit_entries(false), 1);
}

static void links_and_permissions_are_kept(void **state)
{
    (void)state;
    assert_int_equal(wly_output_commit(begin("real", "old"), &error), 0);
    assert_int_equal(chmod("real", 0600), 0);
    assert_int_equal(symlink("real", "link"), 0);
    assert_int_equal(wly_output_commit(begin("link", "new"), &error), 0);
    assert_holds("real", "new");
    struct stat status;
    assert_int_equal(stat("real", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

static void one_failed_file_fails_its_group(void **state)
{
    (void)state;
    struct wly_output *outputs[] = {begin("small", "1"), begin("large", "123456789")};
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max});
    int result = wly_output_commit_all(outputs, 2, &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(result, -1);
    assert_non_null(strstr(error.message, "large: cannot write: File too large; free some space"));
    assert_int_equal(visit_entries(false), 0);
}

static void a_kill_leaves_no_file(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0) {
        fflush(wly_output_file(begin("out", "half")));
        raise(SIGKILL);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_int_equal(access("out", F_OK), -1);
}

static void bad_paths_are_refused_at_once(void **state)
{
    (void)state;
    assert_null(wly_output_open("absent/out", &error));
    assert_non_null(strstr(error.message, "make its directory first"));
    assert_null(wly_output_open(".", &error));
    assert_non_null(strstr(error.message, "name a file inside it"));
    assert_null(wly_output_open("", &error));
    assert_int_equal(wly_make_directories("a/b/", &error), 0);
    assert_int_equal(rmdir("a/b"), 0);
    assert_int_equal(wly_output_commit(begin("file", ""), &error), 0);
    assert_int_equal(wly_make_directories("file", &error), -1);
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(the_old_file_stays_until_the_commit), IN_SCRATCH(links_and_permissions_are_kept),
        IN_SCRATCH(one_failed_file_fails_its_group),     IN_SCRATCH(a_kill_leaves_no_file),
        IN_SCRATCH(bad_paths_are_refused_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
