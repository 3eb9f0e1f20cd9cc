whylate_program(faulty-pipeline bench SOURCES pipeline.c faults.c LINKS whylate Threads::Threads)
whylate_program(planted bench SOURCES planted.c LINKS whylate Threads::Threads)
target_compile_options(bench-planted PRIVATE -g)
