-- Each case's name says whether it passes and, after `fails:`, what its message holds.
local function launch(name, ...)
  local dbg = ks.load("spells.c", { checks = false })
  dbg:launch(name, { ... })
  return dbg
end

local function bisect(rounds, condition, step)
  return ks.hunt("bisect", { dbg = launch("dips", rounds), condition = condition, step = step })
end

ks.test("a short spell fails: spells.c:9", function() bisect(100, "level >= 0") end)
ks.test("a short spell in a function fails: spells.c:9", function()
  bisect(100, function(dbg) return dbg:evaluate("level") >= 0 end)
end)
ks.test("no spell passes", function() bisect(100, "level >= -1") end)
ks.test("a long run fails: too many to try", function() bisect(100000, "level >= 0") end)
ks.test("a long run with a step passes", function() bisect(100000, "level >= -1", 10000) end)
ks.test("no step fails: at least 1", function() bisect(1, "1", 0) end)
ks.test("runs that are too long to compare fails: too much to compare", function()
  ks.hunt("regression", { good = launch("counts", 2000000, 1), bad = launch("counts", 2000000, 2) })
end)

local function regression(name, bad)
  ks.assert(ks.hunt("regression", { good = launch(name, 0), bad = launch(name, bad) }))
end

ks.test("another result fails: The result is 2, where the good run's is 0", function() regression("returns", 2) end)
ks.test("another code fails: The exit code is 2", function() regression("exits", 2) end)
ks.test("another line fails: print different lines", function() regression("prints", 2) end)
ks.test("the same ending passes", { name = { "returns", "exits", "prints" } }, function(c) regression(c.name, 0) end)
