whylate_program(router examples SOURCES router.c LINKS whylate)
