whylate_program(latrec_client tests SOURCES client.c LINKS whylate-latrec)
target_compile_definitions(tests-latrec_client PRIVATE LIBE3_ENABLE_LATREC)
whylate_program(latrec_mixed tests SOURCES mixed.c LINKS whylate-latrec)
target_compile_definitions(tests-latrec_mixed PRIVATE LIBE3_ENABLE_LATREC)

whylate_fuzz_target(fuzz_latrec SOURCES fuzz_latrec.c LINKS whylate-read)
