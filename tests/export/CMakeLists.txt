whylate_test(output SOURCES output.c LINKS whylate-read)
if(WHYLATE_TESTS)
    whylate_program(write_table tests SOURCES write_table.c LINKS whylate-read)
endif()
