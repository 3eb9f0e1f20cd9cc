/* Rules as they are parsed, for the files that implement them. */
#ifndef WLY_STREAM_RULES_RULE_H
#define WLY_STREAM_RULES_RULE_H

#include "stream/rules/rules.h"

/* Every value is one word: a number, or the named id of a text. */
enum wly_term_kind {
    WLY_TERM_ID,
    WLY_TERM_NEW,
    WLY_TERM_EVENT,
    WLY_TERM_TIME,
    WLY_TERM_STREAM,
    WLY_TERM_ROLE,
    WLY_TERM_PROCESS,
    WLY_TERM_HOST,
    WLY_TERM_PID,
    WLY_TERM_TID,
    WLY_TERM_NUMBER,
    WLY_TERM_FIELD,   /* `number` is its place in the rules' `fields` */
    WLY_TERM_LOOK_UP, /* `number` is its table's place in `tables`, and `parts` are its keys */
    WLY_TERM_LIST,    /* `parts` together */
    WLY_TERM_TEXT     /* between the values of a name */
};

struct wly_term {
    enum wly_term_kind kind;
    uint64_t number;
    const char *text;
    const struct wly_yaml *node; /* for messages */
    WLY_ARRAY(struct wly_term *) parts;
};

/* A term that must match one of the scalars under `choices`, or a look-up and what to store there.
 */
struct wly_pair {
    struct wly_term *term;
    const struct wly_yaml *choices;
    struct wly_term *value;
};

struct wly_relative {
    struct wly_term *id; /* NULL if the rule has none */
    const char *space;   /* NULL for the message's own */
    bool is_hashed;
};

struct wly_range {
    struct wly_term *channel, *from, *to, *length; /* `from` is NULL if the rule has none */
};

enum wly_role {
    WLY_AS_STAGE,
    WLY_AS_FIRST,
    WLY_AS_MIDDLE,
    WLY_AS_END,
    WLY_AS_DROP,
    WLY_AS_DISCARD,
    WLY_AS_NOTE,
    WLY_AS_NOTHING,
    WLY_AS_BEFORE
};

struct wly_rule {
    const struct wly_yaml *node, *events;
    WLY_ARRAY(struct wly_pair) conditions, remembers, forgets;
    enum wly_role role;
    struct wly_term *name, *id;
    const char *space;
    struct wly_relative parent, child;
    struct wly_range holds, carries;

    uint64_t matched, applied;
    const struct wly_term *lacked; /* the last value that it needed in vain */
};

/* What the rules know of one of the input's events. */
struct wly_binding {
    bool is_known, is_exempt;
    WLY_ARRAY(struct wly_rule *) rules; /* those that name it */
    int *fields;                        /* the event's index of each of the rules' fields, or -1 */
    uint32_t as_note;                   /* the same event as a note, or 0 until that is needed */
};

struct wly_rules {
    struct wly_yaml *root;
    const struct whylate_reader *reader;
    struct wly_catalog *catalog;
    bool is_users;
    WLY_ARRAY(struct wly_rule) rules;
    enum wly_role others;
    WLY_ARRAY(struct wly_term *) terms; /* all of them, to free */
    struct wly_names fields, tables;
    bool has_given_ids; /* some ids come from the input, and new ones must keep clear of them */

    WLY_ARRAY(struct wly_binding) bindings;
    struct wly_map paths; /* numbers sequences of words: (a path, a word) gives the longer path */
    struct wly_map memory, events;
    uint64_t *new_ids; /* two counters, which all of a reader's rules share */
    uint64_t unmatched;
};

int wly_rules_parse(struct wly_rules *rules, struct whylate_error *error);

/* One record under one rule. */
struct wly_scope {
    struct wly_rules *rules;
    struct wly_rule *rule;
    const struct whylate_record *record;
    const struct whylate_event *event;
    const int *fields;
    uint64_t id;
    uint64_t *new_counter; /* set once the rule has asked for $new */
};

/* These return false if a value does not exist. */
bool wly_term_value(struct wly_scope *scope, const struct wly_term *term, uint64_t *value);
/* The id of a parent or child, or true at once if the rule has none. */
bool wly_relative_id(struct wly_scope *scope, const struct wly_relative *relative, uint64_t *id);
/* The slot of the memory that a look-up names. */
bool wly_term_slot(struct wly_scope *scope, const struct wly_term *term, uint64_t *path,
                   uint64_t *key);
/* Appends the parts of a list or a name. */
bool wly_term_spell(struct wly_scope *scope, const struct wly_term *term, const char *separator,
                    char *text, size_t capacity);
bool wly_condition_holds(struct wly_scope *scope, const struct wly_pair *condition);

uint64_t wly_rules_path(struct wly_rules *rules, uint64_t path, uint64_t word);

/* The map cannot hold 0, so it holds values with these bits flipped. */
#define WLY_MEMORY_MASK 0xFFFE5A59D1B54A33U
#define WLY_MAX_RULE_TEXT_BYTES 1024
#define WLY_MAX_MEMORY_CHANGES 16

#endif
