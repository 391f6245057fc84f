// Writes and reads at random, and compares the queue with a model. Like a UVM test, it reports an
// error in its output and still exits with 0. +write and +read are percentages of the cycles.
module fifo_test;
  reg clock = 0, write = 0, read = 0;
  reg [7:0] in = 0;
  wire [7:0] out;
  wire [3:0] level;
  reg [7:0] model[$];
  reg [7:0] expected;
  reg has_room;
  integer seed = 1, write_rate = 50, read_rate = 50, given;
  string waves;

  fifo under_test (clock, write, read, in, out, level);

  initial begin
    given = $value$plusargs("seed=%d", seed);
    given = $value$plusargs("write=%d", write_rate);
    given = $value$plusargs("read=%d", read_rate);
    if ($value$plusargs("waves=%s", waves)) begin
      $dumpfile(waves);
      $dumpvars(0, under_test);
    end
    repeat (400) begin
      write = {$random(seed)} % 100 < write_rate;
      read = {$random(seed)} % 100 < read_rate;
      in = $random(seed) >> 12;
      has_room = model.size() < 8;
      if (read && model.size() > 0) begin
        expected = model.pop_front();
        if (out !== expected) begin
          $display("UVM_ERROR @ %0d ns: read 0x%h, expected 0x%h", $time, out, expected);
          $finish;
        end
      end
      if (write && has_room) model.push_back(in);
      #5 clock = 1;
      #5 clock = 0;
      if (level !== model.size()) begin
        $display("UVM_ERROR @ %0d ns: level is %0d, expected %0d", $time, level, model.size());
        $finish;
      end
    end
    $display("TEST PASSED");
    $finish;
  end
endmodule
