whylate_test(histogram-properties SOURCES histogram.c LINKS whylate-read)
whylate_fuzz_target(fuzz-histogram SOURCES fuzz_histogram.c LINKS whylate-read)
