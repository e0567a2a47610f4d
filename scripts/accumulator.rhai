// Follows one lane of a vector accumulator through the 25 taps of a filter, with a conditional breakpoint.
import "sharpen" as sharpen;
let dbg = sharpen::launch(ks::args().get(0)).dbg;

let sums = [];
dbg.breakpoint("sharpen.c:31", #{ condition: "y == 0 && x == 0", on_hit: |hit| sums.push(hit.evaluate("sum[0]")) });
dbg.resume();
print("The first pixel's accumulator after each tap:");
let line = "";
for sum in sums { line += `${sum} `; }
line.trim();
print(line);
