whylate_program(export-pipeline bench SOURCES pipeline.c LINKS whylate)
whylate_program(export-to-ctf bench SOURCES to_ctf.c LINKS whylate-read)
whylate_program(export-decode bench SOURCES decode.c LINKS whylate-read)
