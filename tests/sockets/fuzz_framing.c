/* A client's bytes, as the library looks at them inside the server. */
#include <stdlib.h>

#include "sockets/framing.h"
#include "sockets/tls.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    wly_framing_of(data, size, size);
    wly_is_http_timeout(data, size);
    wly_tls_is_hello(data, size);
    /* Where the reads end changes nothing. */
    struct wly_tls whole = {.phase = WLY_TLS_HELLO};
    struct wly_tls by_bytes = whole;
    size_t data_bytes = wly_tls_take(&whole, data, size);
    for (size_t at = 0; at < size && by_bytes.phase; at++) {
        data_bytes -= wly_tls_take(&by_bytes, data + at, 1);
    }
    if (whole.phase != by_bytes.phase || (whole.phase && data_bytes)) {
        abort();
    }
    wly_tls_is_alert(&whole, data, size);
    return 0;
}
