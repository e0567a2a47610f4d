-- Hunts in one of wrong.c's kernels, knowing only what its output should be.
local hunt, build, kernel = table.unpack(ks.args())

local function launch(elf, seed)
  local dbg = ks.load("tests/kernels/" .. elf .. ".elf", { cores = 4, seed = seed })
  local z = dbg:output("z", "f32", 192)
  dbg:launch(kernel, { dbg:input("x", ks.tensor("f32", 192, function(i) return i end)), z, 192 })
  return dbg, z
end

local options, expected = {}, ks.tensor("f32", 192, function(i) return 2 * i + 1 end)
if hunt == "wrong_output" then
  options.dbg, options.output = launch(build)
  options.expected = expected
elseif hunt == "regression" then
  options.good, options.bad = launch("wrong_fixed"), (launch(build))
else
  options.setup = function(seed) return launch(build, seed) end
  options.check = kernel == "missing_wait" and function(dbg) return ks.compare(dbg:outputs()[1], expected) end or nil
end
local found = ks.hunt(hunt, options)
print(ks.json({ ok = found.ok, at = found.at or found.near, patterns = found.patterns, text = found.text }))
