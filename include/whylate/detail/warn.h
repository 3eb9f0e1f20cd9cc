/* The probe library's warnings, for the libraries and bindings on top of it. */
#ifndef WHYLATE_DETAIL_WARN_H
#define WHYLATE_DETAIL_WARN_H

#ifdef __cplusplus
extern "C" {
#endif

/* One line on standard error, if the program still has the one that it began with. */
void whylate_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For a host that loads the library late, and opens all its own files close-on-exec, as Python
 * does: a descriptor 2 without that flag is then standard error. */
void whylate_trust_inherited_standard_error(void);

#ifdef __cplusplus
}
#endif
#endif
