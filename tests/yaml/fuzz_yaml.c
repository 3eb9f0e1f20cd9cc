/* Any bytes give a tree or an error, and every node converts or refuses. */
#include "base/yaml.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void convert(const struct wly_yaml *node)
{
    static const char *const words[] = {"steps", "period", NULL};
    struct whylate_error error;
    uint64_t whole;
    int64_t integer;
    double number;
    bool truth;
    int choice;
    wly_yaml_u64(node, &whole, &error);
    wly_yaml_i64(node, &integer, &error);
    wly_yaml_f64(node, &number, &error);
    wly_yaml_bool(node, &truth, &error);
    wly_yaml_duration(node, &whole, &error);
    wly_yaml_choice(node, words, &choice, &error);
    wly_yaml_check_keys(node, words, &error);
    for (size_t i = 0; i < node->count; i++) {
        convert(node->items[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct wly_yaml *root = wly_yaml_parse("input", (const char *)data, size, NULL);
    if (root) {
        convert(root);
    }
    wly_yaml_free(root);
    return 0;
}
