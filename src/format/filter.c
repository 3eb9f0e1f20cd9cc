#include "format/filter.h"

#include <ctype.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "format/pattern.h"

#define SPACES " \t\r\n"

/* A word or quoted text, which is cut off at any of `ends`. */
static bool take_word(const char **at, const char *ends, char word[WLY_CONDITION_TEXT_BYTES])
{
    const char *start = *at;
    size_t length = strcspn(start, ends);
    const char *after = start + length;
    if (*start == '"' || *start == '\'') {
        const char *close = strchr(start + 1, *start);
        if (!close) {
            return false;
        }
        length = (size_t)(close - ++start);
        after = close + 1;
    } else if (length == 0) {
        return false;
    }
    if (length >= WLY_CONDITION_TEXT_BYTES) {
        return false;
    }
    memcpy(word, start, length);
    word[length] = '\0';
    *at = after + strspn(after, SPACES);
    return true;
}

static bool take_token(const char **at, const char *token)
{
    size_t length = strlen(token);
    if (strncasecmp(*at, token, length) != 0 ||
        (isalpha((unsigned char)token[0]) && !strchr(SPACES, (*at)[length]))) {
        return false;
    }
    *at += length + strspn(*at + length, SPACES);
    return true;
}

static bool take_operator(const char **at, struct wly_condition *condition)
{
    static const struct {
        const char *token;
        unsigned outcomes;
    } operators[] = {{"==", WLY_EQUAL},
                     {"!=", WLY_LESS | WLY_GREATER | WLY_UNORDERED},
                     {"<=", WLY_LESS | WLY_EQUAL},
                     {">=", WLY_GREATER | WLY_EQUAL},
                     {"=", WLY_EQUAL},
                     {"<", WLY_LESS},
                     {">", WLY_GREATER},
                     {"~", WLY_EQUAL}};
    condition->is_pattern = **at == '~';
    for (size_t i = 0; i < sizeof operators / sizeof operators[0]; i++) {
        if (take_token(at, operators[i].token)) {
            condition->outcomes = operators[i].outcomes;
            return true;
        }
    }
    return false;
}

/* In the C locale, whatever the host program's is. */
static void read_number(struct wly_condition *condition)
{
    const char *digits = condition->value + strspn(condition->value, "+-.");
    locale_t plain = isdigit((unsigned char)*digits) ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
    if (plain) {
        char *end;
        condition->number = strtold_l(condition->value, &end, plain);
        condition->real = strtod_l(condition->value, NULL, plain);
        condition->is_number = !*end;
        freelocale(plain);
    }
}

const char *wly_filter_parse(struct wly_filter *filter, const char *text, const char **stop)
{
    filter->count = 0;
    *stop = text ? text + strspn(text, SPACES) : "";
    while (**stop) {
        bool after_or = filter->count && (take_token(stop, "or") || take_token(stop, "||"));
        if (filter->count && !after_or && !take_token(stop, "and") && !take_token(stop, "&&")) {
            return "\"and\" or \"or\"";
        }
        if (filter->count == WLY_MAX_CONDITIONS) {
            return "the end, after 16 conditions";
        }
        struct wly_condition *condition = &filter->conditions[filter->count++];
        *condition = (struct wly_condition){.after_or = after_or};
        if (!take_word(stop, SPACES "=!<>~()", condition->field)) {
            return "a field's name";
        }
        if (!take_operator(stop, condition)) {
            return "one of == != < <= > >= ~";
        }
        if (!take_word(stop, SPACES "=<>&|()", condition->value)) {
            return "a number, a word or quoted text of up to 127 bytes";
        }
        read_number(condition);
    }
    return NULL;
}

bool wly_labels_next(struct wly_labels *labels)
{
    const char *at = labels->rest ? labels->rest + strspn(labels->rest, ", ") : "";
    if (!*at) {
        return false;
    }
    labels->text = at;
    labels->length = strcspn(at, ",=");
    at += labels->length;
    while (labels->length > 0 && labels->text[labels->length - 1] == ' ') {
        labels->length--;
    }
    labels->value = *at == '=' ? strtoll(at + 1, NULL, 0) : (int64_t)((uint64_t)labels->value + 1);
    labels->rest = at + strcspn(at, ",");
    return true;
}

int wly_subject_named(const struct whylate_event *event, const char *name)
{
    for (uint32_t i = 0; i < event->field_count; i++) {
        if (strcmp(event->fields[i].name, name) == 0) {
            return (int)i;
        }
    }
    if (strcmp(name, "id") == 0) {
        return WLY_SUBJECT_ID;
    }
    if (strcmp(name, "time_ns") == 0) {
        return WLY_SUBJECT_TIME_NS;
    }
    return strcmp(name, "ticks") == 0 ? WLY_SUBJECT_TICKS : WLY_SUBJECT_ABSENT;
}

static void bind_label(const struct wly_condition *condition, const struct whylate_field *field,
                       struct wly_bound_condition *bound)
{
    struct wly_labels labels = {.rest = field->labels, .value = -1};
    while (wly_labels_next(&labels)) {
        if (strlen(condition->value) == labels.length &&
            memcmp(condition->value, labels.text, labels.length) == 0) {
            bound->number = (long double)labels.value;
            return;
        }
    }
    bound->is_unknown_label = !condition->is_number;
}

const struct wly_condition *wly_filter_bind(const struct wly_filter *filter,
                                            const struct whylate_event *event,
                                            struct wly_bound_filter *bound)
{
    for (unsigned i = 0; i < filter->count; i++) {
        const struct wly_condition *condition = &filter->conditions[i];
        int subject = wly_subject_named(event, condition->field);
        enum whylate_type type = subject >= 0 ? event->fields[subject].type : WHYLATE_TYPE_U64;
        bound->conditions[i] = (struct wly_bound_condition){
            .subject = subject, .type = type, .number = condition->number};
        if (subject == WLY_SUBJECT_ABSENT || type == WHYLATE_TYPE_TEXT) {
            continue;
        }
        if (condition->is_pattern || (type != WHYLATE_TYPE_ENUM && !condition->is_number)) {
            return condition;
        }
        if (type == WHYLATE_TYPE_ENUM) {
            bind_label(condition, &event->fields[subject], &bound->conditions[i]);
        }
    }
    return NULL;
}

static unsigned compare_numbers(long double left, long double right)
{
    if (left == right) {
        return WLY_EQUAL;
    }
    if (left < right) {
        return WLY_LESS;
    }
    return left > right ? WLY_GREATER : WLY_UNORDERED;
}

static unsigned compare_text(const struct wly_condition *condition, const char *text)
{
    if (condition->is_pattern) {
        return wly_patterns_match(condition->value, text) ? WLY_EQUAL : WLY_UNORDERED;
    }
    int order = strcmp(text, condition->value);
    return compare_numbers(order, 0);
}

static unsigned compare(const struct wly_condition *condition,
                        const struct wly_bound_condition *bound,
                        const struct wly_filtered_record *record)
{
    uint64_t word = wly_subject_word(bound->subject, record);
    switch (bound->type) {
    case WHYLATE_TYPE_U64:
        return compare_numbers((long double)word, bound->number);
    case WHYLATE_TYPE_F64: {
        double real;
        memcpy(&real, &word, sizeof real);
        return compare_numbers(real, condition->real);
    }
    case WHYLATE_TYPE_TEXT:
        if (record->text_is_pointer) {
            return compare_text(condition, word ? (const char *)(uintptr_t)word : "");
        }
        return compare_text(condition, (const char *)record->values + (word >> 32));
    default:
        return bound->is_unknown_label ? WLY_UNORDERED
                                       : compare_numbers((long double)(int64_t)word, bound->number);
    }
}

bool wly_filter_passes(const struct wly_filter *filter, const struct wly_bound_filter *bound,
                       const struct wly_filtered_record *record)
{
    bool holds = true;
    for (unsigned i = 0; i < filter->count; i++) {
        const struct wly_condition *condition = &filter->conditions[i];
        if (condition->after_or && holds) {
            return true;
        }
        holds = (holds || condition->after_or) &&
                bound->conditions[i].subject != WLY_SUBJECT_ABSENT &&
                (compare(condition, &bound->conditions[i], record) & condition->outcomes);
    }
    return holds;
}
