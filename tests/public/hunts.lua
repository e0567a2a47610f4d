-- Prints each hunt's options, and a result of it.
local function launch(build, kernel, seed)
  local dbg = ks.load("tests/kernels/" .. build .. ".elf", { cores = 4, seed = seed })
  dbg:launch(kernel, { dbg:input("x", ks.tensor("f32", 192, 1)), dbg:output("z", "f32", 192), 192 })
  return dbg
end

local dbg, all = launch("wrong", "between_cores"), {}
for name, options in pairs({
  wrong_output = { dbg = dbg, output = dbg:outputs()[1], expected = ks.tensor("f32", 192, 3) },
  bisect = { dbg = launch("wrong", "between_cores"), condition = "shared[65] != 2" },
  regression = { good = launch("wrong_fixed", "one_core"), bad = launch("wrong", "one_core") },
  flaky = { setup = function(seed) return launch("wrong", "lost_update", seed) end },
}) do
  all[name] = { options = {}, result = {} }
  for field in pairs(ks.hunt(name, options)) do all[name].result[field] = true end
  local _, refusal = pcall(ks.hunt, name, { unknown = true })
  for option in refusal:match("its options are (.*)"):gmatch("[%w_]+") do all[name].options[option] = true end
end
print(ks.json(all))
