// source -> FIFO -> worker -> FIFO -> sink, for test_backlogs.py. The source offers a word every 12
// cycles, and the worker needs 5 to 8 for one, so it is busy for long after any stall.
// +stalls=FILE lists each stall as three hex numbers: its unit (1 to 4, after the source), begin and
// end. Unit 5 ends the run.
`timescale 1ns / 1ps

module buffer (
    input clk, input hold,
    input in_valid, output in_ready,
    output out_valid, input out_ready
);
    reg [2:0] count = 0;
    assign in_ready = count < 4 && !hold;
    assign out_valid = count != 0;
    always @(posedge clk) count <= count + {2'b0, in_valid && in_ready} - {2'b0, out_valid && out_ready};
endmodule

module worker (
    input clk, input hold,
    input in_valid, output in_ready,
    output reg out_valid = 0, input out_ready
);
    reg [2:0] rest = 0;
    reg [7:0] dice = 1;
    assign in_ready = !out_valid && rest == 0 && !hold;
    always @(posedge clk) begin
        if (in_valid && in_ready) out_valid <= 1;
        if (out_valid && out_ready) begin
            out_valid <= 0;
            dice <= {dice[6:0], ^(dice & 8'hb8)};
            rest <= 3'd3 + {1'b0, dice[1:0]};
        end else if (rest != 0) rest <= rest - 1;
    end
endmodule

module source (input clk, output out_valid, input out_ready);
    integer cycle = 0, made = 0, sent = 0;
    assign out_valid = sent < made;
    always @(posedge clk) begin
        cycle <= cycle + 1;
        if (cycle % 12 == 0) made <= made + 1;
        if (out_valid && out_ready) sent <= sent + 1;
    end
endmodule

module sink (input clk, input hold, input in_valid, output in_ready);
    assign in_ready = !hold;
endmodule

module tb;
    reg clk = 0;
    always #5 clk = !clk;

    reg [31:0] stalls[0:1023];
    reg [1023:0] path;
    integer cycle = 0, next = 0;
    wire [31:0] held = cycle >= stalls[next + 1] ? stalls[next] : 0;
    always @(posedge clk) begin
        cycle <= cycle + 1;
        if (cycle + 1 == stalls[next + 2]) next <= next + 3;
        if (held == 5) $finish;
    end

`ifdef NAMED
    wire [3:0] link_valid, link_ready;
`define v link_valid
`define r link_ready
`else
    wire [3:0] v, r;  // not found by name, so only the ports show the channels
`define v v
`define r r
`endif
    source source(clk, `v[0], `r[0]);
    buffer first(clk, held == 1, `v[0], `r[0], `v[1], `r[1]);
    worker worker(clk, held == 2, `v[1], `r[1], `v[2], `r[2]);
    buffer second(clk, held == 3, `v[2], `r[2], `v[3], `r[3]);
    sink sink(clk, held == 4, `v[3], `r[3]);

    initial begin
        if ($value$plusargs("stalls=%s", path)) $readmemh(path, stalls);
        $dumpfile("line.vcd");
        $dumpvars;
    end
endmodule
