whylate_program(faulty-pipeline bench SOURCES pipeline.c faults.c LINKS whylate Threads::Threads)
