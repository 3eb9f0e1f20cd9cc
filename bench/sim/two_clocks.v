// The two-clock model for Verilator: an always-ready source and sink around the FIFO.
module two_clocks (
    input             write_clock,
    input             read_clock,
    output reg [63:0] sent = 0,
    output reg [63:0] received = 0,
    output reg [63:0] checksum = 0
);
    wire full, empty, output_valid;
    wire [63:0] output_data;

    async_fifo #(4, 2) fifo(write_clock, 1'b1, sent + 64'd1, full,
                            read_clock, 1'b1, 1'b1, empty, output_valid, output_data);

    always @(posedge write_clock) if (!full) sent <= sent + 1;

    always @(posedge read_clock) if (output_valid) begin
        received <= received + 1;
        checksum <= checksum + output_data;
    end
endmodule
