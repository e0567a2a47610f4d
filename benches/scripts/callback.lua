-- Runs until a callback picks one hit of a breakpoint. Arguments: ELF INDEX.
local dbg, last = ks.load(ks.args()[1]), tonumber(ks.args()[2])
dbg:breakpoint("visit", function(hit) return hit:evaluate("index") == last end)
dbg:resume()
print("stopped at " .. dbg:evaluate("index"))
