#include "base/json.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "collect/host_check.h"

static void write_json(const struct wly_host_check *checks)
{
    struct wly_json json = {.file = stdout};
    wly_json_begin_object(&json, NULL);
    wly_json_begin_array(&json, "checks");
    for (size_t i = 0; i < WLY_HOST_CHECKS; i++) {
        wly_json_begin_object(&json, NULL);
        wly_json_text(&json, "name", checks[i].name);
        wly_json_bool(&json, "good", checks[i].is_good);
        wly_json_text(&json, "finding", checks[i].finding);
        wly_json_end_object(&json);
    }
    wly_json_end_array(&json);
    wly_json_end_object(&json);
}

static int run(const struct wly_arguments *arguments)
{
    const char *sysfs = wly_flag(arguments, "sysfs");
    struct wly_host_check checks[WLY_HOST_CHECKS];
    wly_check_host(sysfs ? sysfs : "/sys", checks);
    bool is_json = wly_flag(arguments, "json") != NULL;
    bool is_good = true;
    if (is_json) {
        write_json(checks);
    }
    for (size_t i = 0; i < WLY_HOST_CHECKS; i++) {
        if (!is_json) {
            wly_say(stdout, "%-5s %s: %s\n", checks[i].is_good ? "ok" : "WARN", checks[i].name,
                    checks[i].finding);
        }
        is_good &= checks[i].is_good;
        free(checks[i].finding);
    }
    return !is_good && wly_flag(arguments, "fail") ? WLY_EXIT_CHECK_FAILED : WLY_EXIT_DONE;
}

const struct wly_command wly_command_doctor = {
    .name = "doctor",
    .summary = "Report what on this host will spoil a measurement",
    .examples = "whylate doctor\n",
    .options = (const struct wly_option[]){{"fail", NULL, "exit with 1 if there is a warning", 0},
                                           {"sysfs", "DIRECTORY",
                                            "where the host's /sys is, from inside a container", 0},
                                           {"json", NULL, "print JSON", 0},
                                           {0}},
    .run = run,
};
