whylate_program(five_stages bench SOURCES five_stages.c LINKS whylate)
