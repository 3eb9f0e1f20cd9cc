whylate_fuzz_target(fuzz_latrec SOURCES fuzz_latrec.c LINKS whylate-read)
