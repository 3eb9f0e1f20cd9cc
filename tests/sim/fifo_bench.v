// Drives async_fifo with random traffic and prints what each side sees at each of its edges.
// fifo_edges.c prints the same lines from the simulator. One time step is half a picosecond, so
// that every clock can fall between two rising edges.
module fifo_bench;
    parameter WRITE_PERIOD_PS = 1000, READ_PERIOD_PS = 1000, READ_PHASE_PS = 0, END_PS = 100000;
    parameter ADDRESS_BITS = 2, STAGES = 2, SEED = 1;

    reg write_clock = 0, read_clock = 0;
    reg [31:0] write_dice = SEED, read_dice = ~SEED;
    reg [63:0] payload = 1;
    integer write_cycle = 0, read_cycle = 0;
    wire full, empty, output_valid;
    wire [63:0] output_data;

    // Each side is eager for 128 edges and reluctant for the next 128, so both flags are exercised.
    wire write_enable = write_dice[31:29] < (write_cycle[7] ? 2 : 7);
    wire take_enable = read_dice[31:29] < (read_cycle[7] ? 7 : 3);
    wire read_enable = read_dice[28:26] != 0;

    async_fifo #(ADDRESS_BITS, STAGES) fifo(
        write_clock, write_enable, payload, full,
        read_clock, take_enable, read_enable, empty, output_valid, output_data);

    initial begin
        #2;
        forever begin write_clock = 1; #1 write_clock = 0; #(2 * WRITE_PERIOD_PS - 1); end
    end
    initial begin
        #(2 + 2 * READ_PHASE_PS);
        forever begin read_clock = 1; #1 read_clock = 0; #(2 * READ_PERIOD_PS - 1); end
    end
    initial #(1 + 2 * END_PS) $finish;

    always @(posedge write_clock) begin
        $display("write %0d full %0d wrote %0d", write_cycle, full, write_enable && !full);
        if (write_enable && !full) payload <= payload + 1;
        write_dice <= write_dice * 1664525 + 1013904223;
        write_cycle <= write_cycle + 1;
    end

    always @(posedge read_clock) begin
        $display("read %0d empty %0d valid %0d took %0d", read_cycle, empty, output_valid,
                 take_enable && output_valid ? output_data : 0);
        read_dice <= read_dice * 1664525 + 1013904223;
        read_cycle <= read_cycle + 1;
    end
endmodule
