/* Standard input, named "-", and other pipes as inputs. Readers make several passes, so a pipe's
 * bytes are first saved in a nameless file, which stands for it until the process ends. */
#ifndef WLY_BASE_PIPES_H
#define WLY_BASE_PIPES_H

#include <whylate/error.h>

/* Does nothing if `path` is no pipe. Call it before any thread reads inputs. */
int wly_save_pipe(const char *path, struct whylate_error *error);

/* What to open in order to read `path`: the saved copy, or `path` itself. */
const char *wly_readable_path(const char *path);

#endif
