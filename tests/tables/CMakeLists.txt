if(WHYLATE_TESTS)
    whylate_program(print-records tests SOURCES print_records.c LINKS whylate-read)
endif()
whylate_fuzz_target(fuzz-table SEEDS seeds SOURCES fuzz_table.c LINKS whylate-read)
