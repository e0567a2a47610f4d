-- Follows one lane of a vector accumulator through the 25 taps of a filter, with a conditional breakpoint.
local launch = require("sharpen")
local dbg = launch(ks.args()[1]).dbg

local sums = {}
dbg:breakpoint("sharpen.c:31", { condition = "y == 0 && x == 0", on_hit = function(hit)
  sums[#sums + 1] = hit:evaluate("sum[0]")
end })
dbg:resume()
print("The first pixel's accumulator after each tap:\n" .. table.concat(sums, " "))
