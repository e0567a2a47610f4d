-- Finds the moment at which a condition on the program's state turns false, by sampling and then a binary search.

local common = require("kscript.console.common")
local report = require("kscript.hunts.report")

---The number of evenly spaced times at which the condition is first tested, since it may turn true again by the end.
local SAMPLES = 64
---The most tests that the fallback may make. It tests after every `step` instructions, if all the samples were true.
local MAX_TRIES = 1 << 20

---Returns the transfers that land between `time` and `time + 1`. A transfer is identified by the time at which it
---started.
---@param dbg table
---@param time integer
---@return table[]
local function landings(dbg, time)
  local landed, later = {}, {}
  dbg:seek(time + 1)
  for _, transfer in ipairs(dbg:transfers()) do later[transfer.time] = true end
  dbg:seek(time)
  for _, transfer in ipairs(dbg:transfers()) do
    if not later[transfer.time] then table.insert(landed, transfer) end
  end
  return landed
end

---@param options table
---@return table
local function run(options)
  local dbg, condition = options.dbg, options.condition
  local core = options.core or dbg:focus()
  local out = report.new()
  local step = math.tointeger(options.step or 1)
  if not step or step < 1 then common.fail("`step` must be a whole number of instructions, at least 1") end
  local last = dbg:seek(options.to or math.maxinteger)
  local high = last.time
  local is_cut_short = last.reason ~= "done" and last.time ~= options.to
  if is_cut_short then out:say("The run did not finish: %s", last.message) end
  local low = dbg:seek(options.from or dbg:launched().time).time
  if low > high then common.fail("`from`, %d, lies after `to`, %d", low, high) end

  ---Goes to a time, and returns whether the condition is true there.
  ---@param time integer
  ---@return boolean
  local function holds(time)
    dbg:seek(time)
    dbg:focus(core)
    local verdict
    if type(condition) == "string" then verdict = dbg:evaluate(condition) else verdict = condition(dbg) end
    if type(verdict) == "table" then verdict = verdict.ok end
    if verdict == nil then common.fail("the `condition` gave neither true nor false at time %d", time) end
    return verdict ~= false and verdict ~= 0
  end

  if not holds(low) then common.fail("the `condition` is already false at time %d: give another `from`", low) end
  -- The search keeps `low` at a time when the condition holds, and sets `turned` to a later time when it does not.
  local start, length = low, high - low
  local turned
  for sample = 1, SAMPLES do
    -- This is start + length * sample / SAMPLES, written so that it cannot overflow.
    local time = start + length // SAMPLES * sample + length % SAMPLES * sample // SAMPLES
    if not holds(time) then
      turned = time
      break
    end
    low = time
  end
  if not turned then
    if length // step > MAX_TRIES then
      out:say("The condition holds at %d evenly spaced times, but may be false between them.", SAMPLES)
      out:say("%d instructions are too many to try: narrow `from` and `to`, or give a `step` of at least %d.", length,
        length // MAX_TRIES + 1)
      return out:close({ ok = false })
    end
    low = start
    while not turned and step < high - low do
      if holds(low + step) then low = low + step else turned = low + step end
    end
  end
  if not turned then
    dbg:seek(high)
    out:say("The condition holds at the start, at the end, and after every %s between.",
      step == 1 and "instruction" or step .. " instructions")
    return out:close({ ok = not is_cut_short })
  end
  while turned - low > 1 do
    local middle = (low + turned) // 2
    if holds(middle) then low = middle else turned = middle end
  end

  out:say("The condition turns false at time %d.", turned)
  local result = { ok = false, time = turned, transfers = landings(dbg, low) }
  for _, transfer in ipairs(result.transfers) do
    out:moment(dbg, transfer, "A transfer lands at that time. It started")
  end
  result.at = out:moment(dbg, dbg:seek(low), "The instruction just before is")
  return out:close(result)
end

---@type Hunt
return {
  options = {
    dbg = "debugger", condition = "string or function", core = "number?", from = "number?", to = "number?",
    step = "number?",
  },
  run = run,
}
