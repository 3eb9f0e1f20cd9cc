// An asynchronous FIFO as it would be synthesised: Gray pointers, synchronizer chains, registered
// flags and a registered read. The tests compare the simulator with it, edge by edge, and the
// benchmark runs it under Verilator.
module async_fifo #(
    parameter ADDRESS_BITS = 4,
    parameter STAGES = 2
) (
    input             write_clock,
    input             write_enable,
    input      [63:0] write_data,
    output reg        full = 0,

    input             read_clock,
    input             take_enable,
    input             read_enable,
    output reg        empty = 1,
    output reg        output_valid = 0,
    output reg [63:0] output_data = 0
);
    localparam WIDTH = ADDRESS_BITS + 1;
    localparam [WIDTH-1:0] TOP_TWO_BITS = 3 << (WIDTH - 2);

    reg [63:0] ram [0:(1 << ADDRESS_BITS) - 1];
    reg [WIDTH-1:0] write_binary = 0, write_gray = 0, read_binary = 0, read_gray = 0;

    // Each chain is a shift register of pointers; the top word is its last stage.
    reg [STAGES*WIDTH-1:0] read_gray_chain = 0, write_gray_chain = 0;

    wire             writing = write_enable && !full;
    wire [WIDTH-1:0] next_write_binary = write_binary + {{ADDRESS_BITS{1'b0}}, writing};
    wire [WIDTH-1:0] next_write_gray = next_write_binary ^ (next_write_binary >> 1);

    always @(posedge write_clock) begin
        if (writing) ram[write_binary[ADDRESS_BITS-1:0]] <= write_data;
        write_binary <= next_write_binary;
        write_gray <= next_write_gray;
        read_gray_chain <= {read_gray_chain[(STAGES-1)*WIDTH-1:0], read_gray};
        full <= next_write_gray == (read_gray_chain[STAGES*WIDTH-1 -: WIDTH] ^ TOP_TWO_BITS);
    end

    wire             output_stays = output_valid && !take_enable;
    wire             reading = read_enable && !empty && !output_stays;
    wire [WIDTH-1:0] next_read_binary = read_binary + {{ADDRESS_BITS{1'b0}}, reading};
    wire [WIDTH-1:0] next_read_gray = next_read_binary ^ (next_read_binary >> 1);

    always @(posedge read_clock) begin
        if (reading) output_data <= ram[read_binary[ADDRESS_BITS-1:0]];
        output_valid <= reading || output_stays;
        read_binary <= next_read_binary;
        read_gray <= next_read_gray;
        write_gray_chain <= {write_gray_chain[(STAGES-1)*WIDTH-1:0], write_gray};
        empty <= next_read_gray == write_gray_chain[STAGES*WIDTH-1 -: WIDTH];
    end
endmodule
