/* A command-line flag. Parsing, help, manual pages and completion all come from these. */
#ifndef WLY_BASE_OPTION_H
#define WLY_BASE_OPTION_H

struct wly_option {
    const char *name;  /* without the dashes */
    const char *value; /* such as "STAGE"; NULL for a flag that takes none */
    const char *help;
    char letter; /* the short form, or 0 */
};

#endif
