whylate_program(consumed-stamps bench SOURCES consumed_stamps.c LINKS whylate whylate-read)
