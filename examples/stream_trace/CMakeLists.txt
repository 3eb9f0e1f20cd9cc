whylate_program(stream_trace examples SOURCES main.c ../cdc/model.c LINKS whylate-sim whylate-read)
