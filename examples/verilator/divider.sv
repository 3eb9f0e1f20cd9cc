// A divider that takes 3 cycles, but 40 for request 50, and records its stages through DPI.
// trace.cpp says how to build it.
module divider;
    import "DPI-C" function void trace_open(string directory);
    import "DPI-C" function chandle trace_unit(string role, string clock, longint period_ps);
    import "DPI-C" function chandle trace_stage(string name, string cause);
    import "DPI-C" function void trace_record(chandle unit, chandle stage, longint cycle, longint id);
    import "DPI-C" function void trace_close();

    chandle unit, issue, start, done;
    initial begin
        trace_open("run");
        unit = trace_unit("divider", "core", 400);
        issue = trace_stage("issue", "");
        start = trace_stage("start", "queued");
        done = trace_stage("done", "dividing");
    end
    final trace_close();

    logic clock = 0;
    initial forever #1 clock = !clock;

    longint cycle = 0, issued = 0, started = 0, left = 0;
    always @(posedge clock) begin
        cycle <= cycle + 1;
        if (cycle % 10 == 0 && issued < 100) begin
            trace_record(unit, issue, cycle, issued + 1);
            issued <= issued + 1;
        end
        if (left == 0 && started < issued) begin
            trace_record(unit, start, cycle, started + 1);
            started <= started + 1;
            left <= started + 1 == 50 ? 40 : 3;
        end else if (left > 0) begin
            if (left == 1) trace_record(unit, done, cycle, started);
            if (left == 1 && started == 100) $finish;
            left <= left - 1;
        end
    end
endmodule
