module counter_test;
  reg clock = 0;
  reg reset = 1;
  wire [7:0] count;
  integer cycles;

  counter under_test (clock, reset, count);

  always #1 clock = !clock;

  initial begin
    if (!$value$plusargs("cycles=%d", cycles)) cycles = 10;
    @(posedge clock) reset <= 0;
    repeat (cycles) @(posedge clock);
    @(negedge clock);
    if (count !== cycles % 256) $fatal(1, "FAIL: count is %0d after %0d cycles", count, cycles);
    $display("PASS: count is %0d after %0d cycles", count, cycles);
    $finish;
  end
endmodule
