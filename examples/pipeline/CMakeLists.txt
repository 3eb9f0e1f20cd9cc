whylate_program(pipeline examples SOURCES main.c LINKS whylate)
