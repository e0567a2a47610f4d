local dbg = ks.load(ks.here("late.elf"), { checks = true })
dbg:launch("first", { dbg:input("x", ks.tensor("f32", 8, 1)), dbg:output("z", "f32", 1) })
dbg:resume()
for _, finding in ipairs(dbg:findings()) do print(finding.text) end
