whylate_program(calls bench SOURCES calls.c)
