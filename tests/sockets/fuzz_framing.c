/* A client's bytes, as the library looks at them inside the server. */
#include <stdlib.h>

#include "sockets/framing.h"
#include "sockets/tls.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct wly_framing frame = {0};
    for (size_t at = 0, count = size ? data[size - 1] + 1U : 0; at < size; at += count) {
        wly_framing_take(&frame, data + at, size - at < count ? size - at : count);
    }
    wly_is_http_timeout(data, size);
    wly_tls_is_hello(data, size);
    /* Where the reads end changes nothing. */
    struct wly_tls whole = {.phase = WLY_TLS_HELLO};
    struct wly_tls by_bytes = whole;
    size_t data_bytes = wly_tls_take(&whole, data, size);
    for (size_t at = 0; at < size && by_bytes.phase; at++) {
        data_bytes -= wly_tls_take(&by_bytes, data + at, 1);
    }
    if (whole.phase != by_bytes.phase || whole.offers_http2 != by_bytes.offers_http2 ||
        (whole.phase && data_bytes)) {
        abort();
    }
    wly_tls_take_written(&whole, data, size);
    return 0;
}
