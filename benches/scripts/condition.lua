-- Runs to one hit of a conditional breakpoint. Arguments: ELF INDEX.
local elf, last = table.unpack(ks.args())
local dbg = ks.load(elf)
dbg:breakpoint("visit", { condition = "index == " .. last })
dbg:resume()
print("stopped at " .. dbg:evaluate("index"))
