// A queue of eight bytes, with two rare faults for the regression to find.
module fifo (
    input clock,
    input write,
    input read,
    input [7:0] in,
    output [7:0] out,
    output reg [3:0] level = 0
);
  reg [7:0] slots[0:7];
  reg [2:0] head = 0, tail = 0;
  wire pushes = write && level < 8;
  wire pops = read && level > 0;

  assign out = slots[head];

  always @(posedge clock) begin
    if (pushes) slots[tail] <= in;
    tail  <= tail + pushes;
    head  <= head + pops;
    level <= level + pushes - pops;
    if (pushes && tail == 7 && in == 8'hff) slots[tail] <= 8'h7f;  // FAULT
    if (pushes && pops && level == 7 && in == 0) level <= 8;  // FAULT
  end
endmodule
