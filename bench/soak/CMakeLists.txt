whylate_program(soak bench SOURCES soak.c LINKS whylate)
