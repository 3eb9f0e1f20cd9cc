whylate_program(make_vcd bench SOURCES make_vcd.c)
