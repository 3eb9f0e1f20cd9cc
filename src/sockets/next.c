#include "sockets/next.h"

#include <dlfcn.h>
#include <errno.h>

#define NAME(name) #name,

wly_function *wly_next_functions[WLY_CALL_COUNT];

/* For a program that looks a new call up by name, and finds it here though its C library is old. */
static long is_missing(void)
{
    errno = ENOSYS;
    return -1;
}

wly_function *wly_find_next(enum wly_call call)
{
    static const char *const names[] = {WLY_EACH_CALL(NAME)};
    int saved_errno = errno;
    wly_function *function = (wly_function *)dlsym(RTLD_NEXT, names[call]);
    if (!function) {
        dlerror();
        function = (wly_function *)is_missing;
    }
    __atomic_store_n(&wly_next_functions[call], function, __ATOMIC_RELAXED);
    errno = saved_errno;
    return function;
}

void wly_find_all_next(void)
{
    for (enum wly_call call = 0; call < WLY_CALL_COUNT; call++) {
        wly_next(call);
    }
}
