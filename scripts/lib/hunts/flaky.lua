-- Tries seeds until two runs end differently, and finds the first write in which the bad run differs from the good one.

local causes = require("kscript.causes.init")
local common = require("kscript.console.common")
local report = require("kscript.hunts.report")

---With no `check`, the most common result counts as the good one. The hunt makes this many runs before it decides.
local QUORUM = 9
---A run counts as hung once it has taken this many times as long as the first run that ended. The factor is large
---because a seed may starve one core while the others spin.
local HANG_FACTOR = 1000
---A run may always take MIN_BUDGET instructions. Until one run has ended, each may take FIRST_BUDGET.
local MIN_BUDGET, FIRST_BUDGET = 10000000, 2000000000

---@class Run
---@field seed integer
---@field dbg table
---@field stop table
---@field failure string? Why this run cannot be the good one.
---@field count integer How many runs ended with the same result as this one.

---Describes the first difference between the results of two finished runs. Returns nil if they agree.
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

---Runs one seed for at most `budget` instructions. Returns the run, and the number of instructions that it took.
---@param seed integer
---@param budget integer
---@param options table
---@return Run, integer length
local function try(seed, budget, options)
  local dbg = options.setup(seed)
  if getmetatable(dbg) ~= "debugger" then common.fail("`setup` must return the debugger that it has loaded") end
  -- Each run must start with the same files. With a `check`, writes reach the host, since the check may read them.
  if not options.check then dbg:copy_on_write() end
  local start = dbg:time()
  local stop = dbg:seek(start + math.min(budget, math.maxinteger - start))
  local run = { seed = seed, dbg = dbg, stop = stop, count = 1 }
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
    if not verdict then run.failure = "`check` rejects it" end
  end
  return run, run.stop.time - start
end

---Counts a run that did not fail. `outcomes` holds one run for each distinct result.
---@param outcomes Run[]
---@param run Run
---@param options table
local function tally(outcomes, run, options)
  for _, known in ipairs(outcomes) do
    -- All the runs that pass a `check` count as the same result.
    if options.check or not contrast(run, known, options) then
      known.count = known.count + 1
      return
    end
  end
  table.insert(outcomes, run)
end

---Returns the most common of the outcomes, and the first other one.
---@param outcomes Run[]
---@return Run? most_common, Run? other
local function vote(outcomes)
  local most_common = outcomes[1]
  for _, outcome in ipairs(outcomes) do
    if outcome.count > most_common.count then most_common = outcome end
  end
  for _, outcome in ipairs(outcomes) do
    if outcome ~= most_common then return most_common, outcome end
  end
  return most_common, nil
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

  local outcomes, first_failure = {}, nil
  local budget = options.budget
  local runs = 0
  for _, seed in ipairs(seeds) do
    local run, length = try(seed, budget or FIRST_BUDGET, options)
    runs = runs + 1
    if not budget and run.stop.reason == "done" then budget = math.max(MIN_BUDGET, HANG_FACTOR * length) end
    if run.failure then first_failure = first_failure or run else tally(outcomes, run, options) end
    local has_good_and_bad = first_failure and #outcomes > 0
    local can_vote = #outcomes > 1 and runs >= QUORUM
    if has_good_and_bad or can_vote then break end
  end

  local good, outvoted = vote(outcomes)
  local bad = first_failure or outvoted
  if not bad then
    out:say(options.check and "All %d seeds pass the check." or "All %d seeds give the same result.", runs)
    return out:close({ ok = true, runs = runs, causes = {} })
  end
  local found = {}
  if good then
    local why = bad.stop.reason == "done" and contrast(bad, good, options) or bad.failure
    out:say("Seed %d differs from seed %d: %s", bad.seed, good.seed, why)
    if not bad.failure then
      out:say("With no `check` to say which is right, the commonest result, of %d runs in %d, counts as good.",
        good.count, runs)
    end
    local suspected, shortfall =
      causes.of_difference(bad.dbg, good.dbg, { rtol = options.rtol, atol = options.atol, has_race = true })
    found = out:difference(bad.dbg, good.dbg, options.variables)
    if not found.name then out:say("Both store the same values in their buffers and variables.") end
    found.causes = suspected and out:causes(suspected, shortfall)
  else
    out:say("None of the %d seeds gives a good run. With seed %d, %s", runs, bad.seed, bad.failure)
  end
  found.ok = false
  found.causes = found.causes or {}
  found.runs = runs
  found.seed = bad.seed
  found.good_seed = good and good.seed
  found.dbg = bad.dbg
  found.stop = bad.stop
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
