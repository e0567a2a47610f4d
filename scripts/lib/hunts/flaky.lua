-- Tries seeds until two runs end differently, and finds the first write at which the bad one parts from the good one.

local common = require("kscript.console.common")
local report = require("kscript.hunts.report")

---Without a `check`, the commonest outcome of at least this many runs is taken for the good one.
local QUORUM = 9
---A run hangs if it takes this many times as long as another did, since a seed may starve a core that others spin on.
local PATIENCE = 1000
---The instructions that a run gets at least, and before any has ended.
local LEAST, MOST = 10000000, 2000000000

---@class Run
---@field seed integer
---@field dbg table
---@field stop table
---@field failure string? Why it cannot be the good one.
---@field count integer How many runs ended as it did.

---How one finished run's results differ from another's, if they do.
---@param run Run
---@param other Run
---@param options table
---@return string?
local function contrast(run, other, options)
  local theirs = other.dbg:outputs()
  for index, output in ipairs(run.dbg:outputs()) do
    local actual, expected = output:read(), (theirs[index] or output):read()
    local first = ks.compare(actual, expected, { rtol = options.rtol, atol = options.atol }).first
    if first then
      return ("`%s` is %s, and not %s"):format(report.element(output, first), report.number(actual:get(first)),
        report.number(expected:get(first)))
    end
  end
  for _, field in ipairs({ "exit_code", "result" }) do
    local actual, expected = ks.json(run.stop[field]), ks.json(other.stop[field])
    if actual ~= expected then return ("the %s is %s, and not %s"):format(field:gsub("_", " "), actual, expected) end
  end
  if report.printed(run.dbg) ~= report.printed(other.dbg) then return "it prints other lines" end
end

---@param seed integer
---@param budget integer
---@param options table
---@return Run, integer length
local function try(seed, budget, options)
  local dbg = options.setup(seed)
  if getmetatable(dbg) ~= "debugger" then common.fail("`setup` must return the debugger that it has loaded") end
  -- Each run must find the same files. But a `check` may read the files that the run wrote.
  if not options.check then dbg:copy_on_write() end
  local start = dbg:time()
  local run = { seed = seed, dbg = dbg, stop = dbg:seek(start + math.min(budget, math.maxinteger - start)), count = 1 }
  if run.stop.reason == "interrupt" then common.fail("interrupted") end
  if run.stop.reason == "step" then
    run.failure = ("it has not ended after %d instructions, and core %d is at %s:%s"):format(budget, run.stop.core,
      run.stop.file or run.stop.func or "?", run.stop.line or "?")
  elseif run.stop.reason ~= "done" then
    run.failure = run.stop.message
  elseif options.check then
    local verdict = options.check(dbg)
    if type(verdict) == "table" then verdict = verdict.ok end
    if verdict == nil then common.fail("`check` must return true, false or a comparison") end
    run.failure = not verdict and "`check` rejects it" or nil
  end
  return run, run.stop.time - start
end

---@param options table
---@return table
local function run_hunt(options)
  local seeds, out = options.seeds or 64, report.new()
  if type(seeds) == "number" then
    local count = seeds
    seeds = {}
    for seed = 0, count - 1 do seeds[seed + 1] = seed end
  end
  if #seeds < 2 then common.fail("`flaky` needs at least two `seeds`") end

  local outcomes, failed, budget, runs = {}, nil, options.budget, 0
  for _, seed in ipairs(seeds) do
    local run, length = try(seed, budget or MOST, options)
    runs, failed = runs + 1, failed or run.failure and run
    if run.stop.reason == "done" then budget = budget or math.max(LEAST, PATIENCE * length) end
    local same = run.failure and run
    for _, known in ipairs(outcomes) do
      same = same or (options.check or not contrast(run, known, options)) and known
    end
    if same then same.count = same.count + 1 else outcomes[#outcomes + 1] = run end
    if failed and #outcomes > 0 or #outcomes > 1 and runs >= QUORUM then break end
  end

  local good, bad = outcomes[1], failed
  for _, outcome in ipairs(outcomes) do good = outcome.count > good.count and outcome or good end
  for _, outcome in ipairs(outcomes) do bad = bad or outcome ~= good and outcome or nil end
  if not bad then
    out:say(options.check and "All %d seeds pass the check." or "All %d seeds give the same result.", runs)
    return out:close({ ok = true, runs = runs })
  end
  local found = {}
  if good then
    local why = bad.stop.reason == "done" and contrast(bad, good, options) or bad.failure
    out:say("Seed %d differs from seed %d: %s", bad.seed, good.seed, why)
    if not bad.failure then
      out:say("With no `check` to say which is right, the commonest result, of %d runs in %d, counts as good.",
        good.count, runs)
    end
    found = out:difference(bad.dbg, good.dbg, options.variables)
    if not found.name then out:say("Both store the same values in their buffers and variables.") end
  else
    out:say("None of the %d seeds gives a good run. With seed %d, %s", runs, bad.seed, bad.failure)
  end
  found.ok, found.runs, found.seed, found.good_seed = false, runs, bad.seed, good and good.seed
  found.dbg, found.stop = bad.dbg, bad.stop
  return out:close(found)
end

---@type Hunt
return {
  options = {
    setup = "function", seeds = "number or table?", check = "function?", budget = "number?", variables = "boolean?",
    rtol = "number?", atol = "number?",
  },
  run = run_hunt,
}
