local x = dbg:input("x", ks.tensor("f32", 96, function(i) return i end))
dbg:launch("lanes", { x, dbg:output("z", "f32", 96), tonumber(ks.args()[1]) or 0 })
