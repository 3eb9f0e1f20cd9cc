/* A formula is kept in postfix order, with the formulas that it names spelt out in it. */
#include "live/statistics/formula.h"

#include <locale.h>
#include <math.h>

#include "base/words.h"
#include "live/statistics/rows.h"

#define MAX_NESTING 32
#define OPERATORS "+-*/()"
#define PARTS "samples mean stdev min_value max_value sum"

struct parser {
    const struct wly_statistics *statistics;
    struct wly_statistic *statistic;
    const struct wly_yaml *node;
    struct whylate_error *error;
    const char *at;
};

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\n");
    return *parser->at;
}

static int add(struct parser *parser, struct wly_formula_term term)
{
    if (parser->statistic->terms.count == WLY_MAX_FORMULA_TERMS) {
        return wly_yaml_fail(parser->node, parser->error,
                             "with the formulas that it names, it has more than 1,024 terms");
    }
    term.choice = term.choice ? wly_copy_text(term.choice) : NULL;
    *WLY_APPEND(&parser->statistic->terms) = term;
    return 0;
}

static const struct wly_statistic *find(const struct parser *parser, const char *name)
{
    const char *nearest = NULL;
    for (size_t i = 0; i < parser->statistics->all.count; i++) {
        const char *candidate = parser->statistics->all.items[i]->name;
        if (strcmp(candidate, name) == 0) {
            return parser->statistics->all.items[i];
        }
        nearest = nearest || strlen(name) > 200 ? nearest : wly_nearest_name(name, &candidate, 1);
    }
    wly_yaml_fail(parser->node, parser->error, "there is no statistic \"%s\"; %s%s%s", name,
                  nearest ? "did you mean \"" : "declare one in this file", nearest ? nearest : "",
                  nearest ? "\"?" : "");
    return NULL;
}

/* Makes the formula a vector like its operand. */
static int take_keys(const struct parser *parser, const struct wly_statistic *operand)
{
    struct wly_statistic *statistic = parser->statistic;
    if (!operand->by) {
        return 0;
    }
    if (wly_check_same_keys(statistic, operand, parser->node, parser->error) < 0) {
        return -1;
    }
    statistic->by = operand->by;
    statistic->then_by = operand->then_by;
    return 0;
}

/* `choice` is what follows "::": a part of a distribution, a key of a vector, or "total". */
static int add_operand(struct parser *parser, const struct wly_statistic *operand, char *choice)
{
    if (operand->measure == WLY_DISTRIBUTION) {
        return choice && wly_is_one_of(choice, PARTS)
                   ? take_keys(parser, operand) < 0
                         ? -1
                         : add(parser,
                               (struct wly_formula_term){.operand = operand,
                                                         .part = wly_word_index(choice, PARTS)})
                   : wly_yaml_fail(parser->node, parser->error,
                                   "%s is a distribution; follow it with :: and one of " PARTS,
                                   operand->name);
    }
    if (choice && !operand->by) {
        return wly_yaml_fail(parser->node, parser->error, "%s has no keys; remove \"::%s\"",
                             operand->name, choice);
    }
    if (!choice && take_keys(parser, operand) < 0) {
        return -1;
    }
    char *second_key = choice && operand->then_by ? strstr(choice, "::") : NULL;
    if (second_key) {
        *second_key = WLY_KEY_SEPARATOR;
        memmove(second_key + 1, second_key + 2, strlen(second_key + 1));
    } else if (choice && operand->then_by && strcmp(choice, "total") != 0) {
        return wly_yaml_fail(parser->node, parser->error,
                             "%s has two keys; give both, as in %s::a::b", operand->name,
                             operand->name);
    }
    if (operand->measure != WLY_FORMULA) {
        return add(parser, (struct wly_formula_term){.operand = operand, .choice = choice});
    }
    if (operand == parser->statistic || operand->terms.count == 0) {
        return wly_yaml_fail(parser->node, parser->error,
                             "the formula %s must stand above the formulas that use it",
                             operand->name);
    }
    for (size_t i = 0; i < operand->terms.count; i++) {
        struct wly_formula_term term = operand->terms.items[i];
        term.choice = term.choice ? term.choice : choice;
        if (add(parser, term) < 0) {
            return -1;
        }
    }
    return 0;
}

static int read_name(struct parser *parser)
{
    const size_t length = strcspn(parser->at, OPERATORS " \t\n");
    if (length == 0) {
        return wly_yaml_fail(parser->node, parser->error, "a name or a number is missing %s%.40s",
                             *parser->at ? "before " : "at its end", parser->at);
    }
    char *name = wly_format_text("%.*s", (int)length, parser->at);
    parser->at += length;
    char *choice = strstr(name, "::");
    if (choice) {
        *choice = '\0';
    }
    int status;
    if (!choice && strcmp(name, "whylate.seconds") == 0) {
        status = add(parser, (struct wly_formula_term){.operation = 's'});
    } else {
        const struct wly_statistic *operand = find(parser, name);
        status = operand ? add_operand(parser, operand, choice ? choice + 2 : NULL) : -1;
    }
    free(name);
    return status;
}

static int read_value(struct parser *parser)
{
    char *end = NULL;
    double number = 0;
    if (strspn(parser->at, "0123456789.") > 0) {
        const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
        number = strtod_l(parser->at, &end, plain);
        freelocale(plain);
    }
    if (!end || end == parser->at || (*end && !strchr(OPERATORS " \t\n", *end))) {
        return read_name(parser);
    }
    parser->at = end;
    return add(parser, (struct wly_formula_term){.operation = 'n', .number = number});
}

static int precedence_of(char operation)
{
    return operation == '('                       ? 0
           : operation == '+' || operation == '-' ? 1
           : operation == '~'                     ? 3
                                                  : 2;
}

/* Operators that wait for their right sides. A minus in front of a value is "~". */
struct pending {
    char operations[4 * MAX_NESTING];
    size_t count;
};

static int release(struct parser *parser, struct pending *pending, int least_precedence)
{
    while (pending->count > 0 &&
           precedence_of(pending->operations[pending->count - 1]) >= least_precedence) {
        const char operation = pending->operations[--pending->count];
        if (add(parser, (struct wly_formula_term){.operation = operation}) < 0) {
            return -1;
        }
    }
    return 0;
}

static int read_terms(struct parser *parser)
{
    struct pending pending = {0};
    for (bool wants_value = true; pending.count < sizeof pending.operations; parser->at++) {
        char next = peek(parser);
        if (wants_value && next != '(' && next != '-') {
            if (read_value(parser) < 0) {
                return -1;
            }
            wants_value = false;
            next = peek(parser);
        }
        if (wants_value) {
            pending.operations[pending.count++] = next == '-' ? '~' : '(';
            continue;
        }
        const bool is_binary = next && strchr("+-*/", next);
        if (release(parser, &pending, is_binary ? precedence_of(next) : 1) < 0) {
            return -1;
        }
        if (is_binary) {
            pending.operations[pending.count++] = next;
            wants_value = true;
        } else if (next == ')' && pending.count > 0) {
            pending.count--;
        } else if (next || pending.count > 0) {
            return wly_yaml_fail(parser->node, parser->error, "%s%.40s",
                                 next ? "an operator is missing before " : "a ) is missing",
                                 parser->at);
        } else {
            return 0;
        }
    }
    return wly_yaml_fail(parser->node, parser->error, "it nests too deeply; make two formulas");
}

int wly_formula_read(const struct wly_statistics *statistics, struct wly_statistic *statistic,
                     struct whylate_error *error)
{
    struct parser parser = {statistics, statistic, wly_yaml_get(statistic->declaration, "formula"),
                            error, ""};
    return wly_yaml_text(parser.node, &parser.at, error) < 0 ? -1 : read_terms(&parser);
}

static long double part_of(const struct wly_tally *tally, int part)
{
    const bool is_empty = tally->count == 0;
    const long double parts[] = {tally->count,
                                 is_empty ? NAN : wly_tally_total(tally) / tally->count,
                                 wly_tally_deviation(tally),
                                 is_empty ? NAN : tally->spread->min,
                                 is_empty ? NAN : tally->spread->max,
                                 wly_tally_total(tally)};
    return parts[part];
}

static long double value_of(const struct wly_formula_term *term, const char *key,
                            const struct wly_span *span)
{
    if (!term->operand) {
        return term->operation == 'n' ? term->number : wly_span_ns(span) / 1e9L;
    }
    if (term->choice) {
        key = strcmp(term->choice, "total") == 0 ? NULL : term->choice;
    }
    return term->operand->measure == WLY_DISTRIBUTION
               ? part_of(wly_statistic_tally(term->operand, key), term->part)
               : wly_statistic_value(term->operand, key, span);
}

long double wly_formula_value(const struct wly_statistic *statistic, const char *key,
                              const struct wly_span *span)
{
    long double stack[WLY_MAX_FORMULA_TERMS + 2];
    size_t top = 1;
    stack[0] = stack[1] = NAN;
    for (size_t i = 0; i < statistic->terms.count; i++) {
        const struct wly_formula_term *term = &statistic->terms.items[i];
        if (term->operand || term->operation == 'n' || term->operation == 's') {
            stack[++top] = value_of(term, key, span);
        } else if (term->operation == '~') {
            stack[top] = -stack[top];
        } else if (top > 1) {
            const long double right = stack[top--];
            const long double left = stack[top];
            stack[top] = term->operation == '+'   ? left + right
                         : term->operation == '-' ? left - right
                         : term->operation == '*' ? left * right
                         : right != 0             ? left / right
                                                  : NAN;
        }
    }
    return stack[top];
}
