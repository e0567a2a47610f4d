local t = require("t")

local function launch(build, kernel, seed)
  local dbg = t.load(build, { cores = 4, seed = seed })
  dbg:launch(kernel, { dbg:input("x", ks.tensor("f32", 192, 1)), dbg:output("z", "f32", 192), 192 })
  return dbg
end

local dbg = launch("wrong", "between_cores", 0)
local z = dbg:outputs()[1]
local found = ks.hunt("wrong output", { dbg = dbg, output = z, expected = ks.tensor("f32", 192, 3) })
t.show("wrong", { found.ok, found.mismatches, found.first, found.name, found.actual, found.expected, #found.steps })
t.show("at", found.at)
t.show("left there", { dbg:time() == found.at.time, dbg:evaluate("i") })
print(ks.hunt("wrong_output", { dbg = dbg, output = z, expected = ks.tensor("f32", 192, 3), atol = 1 }).text)

print(ks.hunt("bisect", { dbg = dbg, condition = "shared[65] != 2" }).text)
print(ks.hunt("bisect", { dbg = dbg, condition = function(now) return now:read(z, "f32", 1):get(0) == 0 end }).text)
print(ks.hunt("bisect", { dbg = dbg, condition = "in[0] >= 0", core = 2, from = 10, to = 5000 }).text)
print(ks.hunt("regression", { good = launch("wrong_fixed", "one_core", 0), bad = launch("wrong", "one_core", 0) }).text)

local flaky = ks.hunt("flaky", {
  setup = function(seed) return launch("wrong", "lost_update", seed) end,
  check = function(run) return ks.compare(run:outputs()[1], ks.tensor("f32", 192, 3)) end,
})
t.show("flaky", { flaky.ok, flaky.seed, flaky.good_seed, flaky.at.line, flaky.dbg:time() == flaky.at.time })
local function stuck(seed) return launch("wrong", "stuck", seed) end
print(ks.hunt("flaky", { setup = stuck, seeds = { 0, 1, 2, 3, 4, 5 }, budget = 20000 }).text)

t.attempt("no such hunt", function() return ks.hunt("wrong", {}) end)
t.attempt("no such option", function() return ks.hunt("bisect", { dbg = dbg, conditon = "1" }) end)
t.attempt("missing", function() return ks.hunt("regression", { good = dbg }) end)
t.attempt("mistyped", function() return ks.hunt("regression", { good = dbg, bad = "b.elf" }) end)
t.attempt("false at once", function() return ks.hunt("bisect", { dbg = dbg, condition = "0" }) end)
t.attempt("bad expression", function() return ks.hunt("bisect", { dbg = dbg, condition = "sharde[0]" }) end)
t.attempt("no debugger", function() return ks.hunt("flaky", { setup = function() end }) end)
t.attempt("own error", function() return ks.hunt("flaky", { setup = function() error("mine", 0) end }) end)
