-- Loads a kernel on 48 cores, runs it to a breakpoint on the last of them, and reads a variable.
local dbg = ks.load("scripts/kernels/sharpen.elf", { cores = 48 })
local image, result = dbg:input("image", ks.tensor("u8", { 204, 8 })), dbg:output("result", "u8", { 200, 4 })
dbg:launch("sharpen", { image, dbg:input("weights", ks.tensor("i16", { 25 })), result, 4, 200 })
dbg:breakpoint("sharpen", { core = 47 })
dbg:resume()
print(dbg:evaluate("height"))
