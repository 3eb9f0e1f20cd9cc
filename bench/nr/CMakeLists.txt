whylate_program(nr-steps bench SOURCES steps.c LINKS whylate-nr)
