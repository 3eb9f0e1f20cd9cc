whylate_test(nr-kernels SOURCES test_kernels.c LINKS whylate-nr)
whylate_test(nr-model SOURCES test_model.c networks.c LINKS whylate-nr)
whylate_test(nr-rules SOURCES test_rules.c networks.c LINKS whylate-nr)
whylate_test(nr-trace THREADED SOURCES test_trace.c networks.c LINKS whylate-nr)
whylate_fuzz_target(fuzz-nr-scenario SEEDS ../../models/nr/scenarios SOURCES fuzz_scenario.c fuzz_file.c
                    LINKS whylate-nr)
whylate_fuzz_target(fuzz-nr-bler SEEDS seeds/bler SOURCES fuzz_bler.c fuzz_file.c LINKS whylate-nr)
whylate_fuzz_target(fuzz-nr-tables SEEDS seeds/tables SOURCES fuzz_tables.c fuzz_file.c LINKS whylate-nr)
whylate_fuzz_target(fuzz-nr-checkpoint SOURCES fuzz_checkpoint.c LINKS whylate-nr)
