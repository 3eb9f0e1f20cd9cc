whylate_program(three_domains examples SOURCES main.c machine.c LINKS whylate-sim)
