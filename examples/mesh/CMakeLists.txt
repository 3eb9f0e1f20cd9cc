whylate_program(mesh examples SOURCES main.c mesh.c LINKS whylate-sim)
