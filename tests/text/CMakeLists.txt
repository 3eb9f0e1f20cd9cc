whylate_test(lines SOURCES lines.c LINKS whylate-read)
whylate_test(csv SOURCES csv.c LINKS whylate-read)
whylate_test(times SOURCES times.c LINKS whylate-read)
whylate_fuzz_target(fuzz-csv SOURCES fuzz_csv.c LINKS whylate-read)
