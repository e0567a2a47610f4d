-- Makes many checked launches, each with an output of its own. Argument: COUNT.
local dbg = ks.load(ks.here("../workloads/kernels/tiled.c"), { checks = true, flags = { "-O2" } })
local ones = dbg:input("ones", ks.tensor("f32", 1024, 1))
for index = 1, tonumber(ks.args()[1]) do
  dbg:launch("tiled", { ones, ones, dbg:output("z" .. index, "f32", 1024), 1024 })
  dbg:resume()
end
print("done")
