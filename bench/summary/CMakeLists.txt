whylate_program(five_stages bench SOURCES five_stages.c LINKS whylate)
whylate_program(hard_shapes bench SOURCES hard_shapes.c LINKS whylate)
