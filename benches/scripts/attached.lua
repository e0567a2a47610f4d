-- Attaches to a stub, and runs to one hit of a conditional breakpoint. Arguments: ADDRESS ELF INDEX.
local address, elf, last = table.unpack(ks.args())
local dbg = ks.attach(address, elf)
dbg:breakpoint("visit", { condition = "index == " .. last })
dbg:resume()
print("index=" .. dbg:evaluate("index"))
