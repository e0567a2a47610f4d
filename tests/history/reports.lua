-- What the hunts say where the first answer that comes to hand would be wrong.
local expected = ks.tensor("f32", { 12, 16 }, function(i) return 2 * i + 1 end)

local function launch(build, kernel, cores, name)
  local dbg = ks.load("tests/kernels/" .. build .. ".elf", { cores = cores })
  local z = dbg:output(name or "z", "f32", { 12, 16 })
  dbg:launch(kernel, { dbg:input("x", ks.tensor("f32", 192, function(i) return i end)), z, 192 })
  return dbg, z
end

for _, cores in ipairs({ 1, 4 }) do
  local bad, good = launch("wrong", "queue", cores), launch("wrong_fixed", "queue", cores)
  print(ks.hunt("regression", { good = good, bad = bad }).text)
end
local unoptimised, optimised = launch("wrong", "queue", 4), launch("wrong_optimised", "queue", 4)
print(ks.hunt("regression", { good = unoptimised, bad = optimised }).text)
print(pcall(ks.hunt, "regression", { good = optimised, bad = launch("wrong", "queue", 4, "renamed") }))

local dbg, z = launch("wrong_fixed", "one_core", 4)
dbg:resume()
dbg:launch("rotate", { 0, z, 192 })
local found = ks.hunt("wrong_output", { dbg = dbg, output = z, expected = expected })
print(select(2, pcall(ks.assert, found)):match("assertion failed.*"))

dbg, z = launch("wrong_fixed", "one_core", 4)
for i = 0, 11 do expected:set({ 4 + i // 4, 8 + i % 4 }, 0) end
print(ks.hunt("wrong_output", { dbg = dbg, output = z, expected = expected }).patterns[1].text)

dbg:seek(dbg:frontier())
dbg:launch("one_core", { 0, z, 192 })
print(ks.hunt("bisect", { dbg = dbg, condition = "1" }).text)
