set(parsers ../../src/sockets/framing.c ../../src/sockets/tls.c)
whylate_test(test_framing SOURCES test_framing.c ${parsers})
whylate_fuzz_target(fuzz-framing SEEDS seeds SOURCES fuzz_framing.c ${parsers})
whylate_fuzz_target(fuzz-executable SEEDS executable_seeds SOURCES fuzz_executable.c
                    LINKS whylate-read)
if(WHYLATE_TESTS)
    whylate_program(socket-calls tests SOURCES calls.c LINKS Threads::Threads)
endif()
