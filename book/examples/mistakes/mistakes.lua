-- Runs each kernel of mistakes.c with the checks on. The anchors in the output let each page show its own report.
local function report(page, kernel, cores, make_arguments)
  local dbg = ks.load(ks.here("mistakes.elf"), { cores = cores, checks = true })
  dbg:launch(kernel, make_arguments(dbg))
  dbg:resume()
  print("-- ANCHOR: " .. page)
  for _, finding in ipairs(dbg:findings()) do print(finding.text) end
  print("-- ANCHOR_END: " .. page)
end

local function x(dbg) return dbg:input("x", ks.tensor("f32", 6, 1)) end

report("bounds", "clear", 1, function(dbg) return { dbg:output("z", "f32", 8), 8 } end)
report("definedness", "sum", 1, function(dbg) return { x(dbg), dbg:output("z", "f32", 1) } end)
report("races", "combine", 2, function(dbg) return { dbg:output("z", "i32", 1) } end)
report("deadlocks", "meet", 2, function() return { 3 } end)
report("numeric", "mean", 1, function(dbg) return { x(dbg), dbg:output("z", "f32", 1), 0 } end)
report("traces", "timed", 1, function() return { 0 } end)
report("pointers", "shift", 1, function(dbg) return { dbg:buffer("z", ks.tensor("f32", 8, 1)), 8 } end)
