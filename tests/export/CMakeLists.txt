whylate_test(output SOURCES output.c LINKS whylate-read)
