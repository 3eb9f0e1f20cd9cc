/* whylate schema: lists an input's events and fields, or checks that a later input keeps them. */
#include "live/schema.h"

#include "base/json.h"
#include "cli/command.h"
#include "cli/terminal.h"

static int load(const struct wly_arguments *arguments, size_t operand, struct wly_schema *schema)
{
    struct whylate_error error;
    int status;
    if (operand < arguments->operand_count && wly_schema_is_saved(arguments->operands[operand])) {
        status = wly_schema_load(schema, arguments->operands[operand], &error);
    } else {
        struct whylate_reader *reader = wly_open_operands(arguments, operand, 1, false);
        if (!reader) {
            return WLY_EXIT_BAD_INPUT;
        }
        status = wly_schema_read(schema, reader, &error);
        wly_close_input(reader);
    }
    if (status == 0 && schema->events.count == 0) {
        return wly_complain("%s has no event; was recording on?", arguments->operands[operand]);
    }
    return status < 0 ? wly_complain("%s", error.message) : WLY_EXIT_DONE;
}

static void print_event(const struct whylate_event *event)
{
    wly_print(stdout, "%s (%s%s%s%s%s)%s%s\n", event->name, whylate_kind_name(event->kind),
              *event->space ? " in " : "", event->space, *event->child_space ? " to " : "",
              event->child_space, *event->description ? ": " : "", event->description);
    struct wly_columns columns = {.alignment = "llll"};
    for (uint32_t i = 0; i < event->field_count; i++) {
        const struct whylate_field *field = &event->fields[i];
        wly_cell(&columns, "%s", field->name);
        wly_cell(&columns, "%s", whylate_type_name(field->type));
        wly_cell(&columns, "%s", *field->labels ? field->labels : field->unit);
        wly_cell(&columns, "%s", field->description);
    }
    wly_print_columns(&columns, stdout);
}

static void write_sentences(struct wly_json *json, const char *key, const struct wly_names *names)
{
    wly_json_begin_array(json, key);
    for (size_t i = 0; i < names->texts.count; i++) {
        wly_json_text(json, NULL, names->texts.items[i]);
    }
    wly_json_end_array(json);
}

static void print_sentences(const char *label, const struct wly_names *names)
{
    for (size_t i = 0; i < names->texts.count; i++) {
        wly_print(stdout, "  %s  %s\n", label, names->texts.items[i]);
    }
}

static int compare(const struct wly_arguments *arguments, const struct wly_schema schemas[2])
{
    struct wly_schema_changes changes = {0};
    wly_schema_compare(&schemas[0], &schemas[1], &changes);
    size_t breaks = changes.breaks.texts.count;
    if (wly_flag(arguments, "json")) {
        struct wly_json json = {.file = stdout};
        wly_json_begin_object(&json, NULL);
        wly_json_bool(&json, "compatible", breaks == 0);
        write_sentences(&json, "breaks", &changes.breaks);
        write_sentences(&json, "additions", &changes.additions);
        wly_json_end_object(&json);
    } else {
        wly_print(stdout, breaks ? "%s breaks consumers of %s.\n" : "%s keeps all that %s has.\n",
                  arguments->operands[1], arguments->operands[0]);
        print_sentences("break", &changes.breaks);
        print_sentences("added", &changes.additions);
    }
    wly_names_free(&changes.breaks);
    wly_names_free(&changes.additions);
    return breaks ? WLY_EXIT_CHECK_FAILED : WLY_EXIT_DONE;
}

static int run(const struct wly_arguments *arguments)
{
    if (arguments->operand_count > 2) {
        return wly_complain("schema lists one input or compares two; see `whylate schema --help`");
    }
    struct wly_schema schemas[2] = {0};
    int status = load(arguments, 0, &schemas[0]);
    if (status == WLY_EXIT_DONE && arguments->operand_count == 2) {
        status = load(arguments, 1, &schemas[1]);
        status = status == WLY_EXIT_DONE ? compare(arguments, schemas) : status;
    } else if (status == WLY_EXIT_DONE && wly_flag(arguments, "json")) {
        wly_schema_save(&schemas[0], stdout);
    } else if (status == WLY_EXIT_DONE) {
        for (size_t i = 0; i < schemas[0].events.count; i++) {
            print_event(&schemas[0].events.items[i]);
        }
    }
    wly_schema_free(&schemas[0]);
    wly_schema_free(&schemas[1]);
    return status;
}

const struct wly_command wly_command_schema = {
    .name = "schema",
    .summary = "List events and their fields, or fail if a later run breaks them",
    .operands = "INPUT [LATER-INPUT]",
    .examples = "whylate schema run\n"
                "whylate schema run --json > released.json\n"
                "whylate schema released.json new-run\n",
    .options =
        (const struct wly_option[]){
            {"json", NULL, "print JSON; that of one input can stand for it later", 0}, {0}},
    .reads_input = true,
    .run = run,
};
