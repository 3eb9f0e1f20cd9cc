whylate_program(cdc examples SOURCES main.c model.c LINKS whylate-sim)
