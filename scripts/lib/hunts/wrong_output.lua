-- Compares an output with a reference, and follows its first wrong element back to the line that caused it.

local causes = require("kscript.causes.init")
local patterns = require("kscript.hunts.patterns")
local report = require("kscript.hunts.report")

---The hunt looks for patterns only if there are at most this many wrong elements.
local MAX_LISTED = 1 << 22

---Chooses the step of an origin to blame: the value's earliest store to an array or a global in this launch. If there
---is no such store, it is the newest step, which is usually a transfer. Returns nil if no instruction wrote the value.
---@param steps table[]
---@param start integer The time at which the launch started.
---@return table? step
local function culprit(steps, start)
  local found
  for _, step in ipairs(steps) do
    -- A whole-register store, such as `vs1r.v`, saves a vector variable, which is not an array.
    local is_array = step.index and not (step.instruction or ""):find("^vs%dr")
    -- Earlier launches count only if this one did not write the element at all.
    local is_recent = step.time >= start or steps[1].time < start
    if step.kind == "store" and is_recent and (step.space ~= "stack" or is_array) then found = step end
  end
  if found then return found end
  if steps[1].instruction then return steps[1] end
end

---@param options table
---@return table
local function run(options)
  local dbg, output = options.dbg, options.output
  local out = report.new()
  local stop = report.finish(dbg)
  if stop.reason ~= "done" then out:say("The run did not finish: %s", stop.message) end
  local actual = output:read()
  local expected = options.expected
  if getmetatable(expected) == "buffer" then expected = expected:read() end
  local result = ks.compare(actual, expected, { rtol = options.rtol, atol = options.atol, list = MAX_LISTED })
  local indices, first = result.indices, result.first
  result.ok = result.ok and stop.reason == "done"
  result.indices = nil
  result.patterns, result.causes = {}, {}
  if not first then
    out:say("All %d elements of `%s` match the reference.", actual.count, output.name)
    return out:close(result)
  end

  result.name = report.element(output, first)
  result.actual = actual:get(first)
  result.expected = expected:get(first)
  local steps, writers = dbg:origin(output, first), output:writers()
  out:say("%d of the %d elements of `%s` %s wrong.", result.mismatches, actual.count, output.name,
    result.mismatches == 1 and "is" or "are")
  if #indices > 1 and #indices == result.mismatches then result.patterns = patterns(indices, actual, writers) end
  for _, pattern in ipairs(result.patterns) do out:say("%s", pattern.text) end
  out:say("`%s`%s is %s, and should be %s.", result.name, result.mismatches == 1 and "" or ", the first,",
    report.number(result.actual), report.number(result.expected))

  local start = dbg:launched().time
  local last = steps[#steps]
  local step = culprit(steps, start)
  result.steps = steps
  result.unwritten = last.kind == "unwritten"
  local near = not step and report.neighbour(writers, first) or nil
  local found, shortfall = causes.find({
    dbg = dbg, what = output, index = first, expected = result.expected, all_expected = expected, neighbour = near,
    mismatches = result.mismatches, other_index = #indices > 1 and indices[#indices] or nil,
    rtol = options.rtol, atol = options.atol,
    reference = getmetatable(options.expected) == "buffer" and options.expected or nil,
  })
  if not step then
    out:say(near and "No core wrote it." or "No core wrote any element.")
    step = near and culprit(dbg:origin(output, near), start)
    result.near = step and out:moment(dbg, step, ("Its neighbour `%s` was set"):format(report.element(output, near)))
    result.causes = out:causes(found, shortfall)
    return out:close(result)
  end
  if result.unwritten then out:say("It is a copy of `%s`, which nothing had written.", last.name) end
  result.at = out:moment(dbg, step, step.kind == "dma" and "The transfer started" or "The value was stored")
  out:say("How it got there:")
  out:steps(steps, "    ")
  result.causes = out:causes(found, shortfall)
  report.go_past(dbg, step)
  return out:close(result)
end

---@type Hunt
return {
  options = { dbg = "debugger", output = "buffer", expected = "tensor or buffer", rtol = "number?", atol = "number?" },
  run = run,
}
