whylate_fuzz_target(fuzz-code SEEDS seeds SOURCES fuzz_code.c LINKS whylate-read)
