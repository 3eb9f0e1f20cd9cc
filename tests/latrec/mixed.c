/* mixed DIRECTORY: latrec's stamps and whylate's own probes on one thread. */
#include <libe3/latrec.h>
#include <whylate/record.h>

int main(int count, char **arguments)
{
    latrec_set_output_dir(arguments[count - 1]);
    latrec_tls_open_as("gnb");
    latrec_tstamp(7, LATREC_RECORD_BEGIN, 0, 0);
    WHYLATE_STAMP("own.stage", 8, WHYLATE_TEXT("cell", "north"), WHYLATE_U64("prbs", 273));
    latrec_tstamp(7, LATREC_PROCESS_BEGIN, 0, 0);
    return 0;
}
