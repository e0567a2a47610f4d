-- Compares an output with a reference, and follows its first wrong element back to the line that stored the value.

local patterns = require("kscript.hunts.patterns")
local report = require("kscript.hunts.report")

---With more wrong elements than this, no pattern is sought.
local MAX_LISTED = 1 << 22

---The value's first store to an array or a global in this launch. If it was only transferred, the last transfer.
---@param steps table[]
---@param start integer The time of the launch.
---@return table? step
local function culprit(steps, start)
  local found
  for _, step in ipairs(steps) do
    -- A vector variable on the stack is stored as whole registers.
    local is_array = step.index and not (step.instruction or ""):find("^vs%dr")
    local is_recent = step.time >= start or steps[1].time < start
    if step.kind == "store" and is_recent and (step.space ~= "stack" or is_array) then found = step end
  end
  return found or steps[1].instruction and steps[1] or nil
end

---The nearest element before this one that a core has written, or else after it.
---@param writers table
---@param index integer
---@return integer?
local function neighbour(writers, index)
  for _, way in ipairs({ { 0, -1 }, { writers.count - 1, 1 } }) do
    for other = index, way[1], way[2] do
      if writers:get(other) >= 0 then return other end
    end
  end
end

---@param options table
---@return table
local function run(options)
  local dbg, output, out = options.dbg, options.output, report.new()
  local stop = report.finish(dbg)
  if stop.reason ~= "done" then out:say("The run did not finish: %s", stop.message) end
  local actual = output:read()
  local expected = options.expected
  if getmetatable(expected) == "buffer" then expected = expected:read() end
  local result = ks.compare(actual, expected, { rtol = options.rtol, atol = options.atol, list = MAX_LISTED })
  local indices, first = result.indices, result.first
  result.ok, result.indices, result.patterns = result.ok and stop.reason == "done", nil, {}
  if not first then
    out:say("All %d elements of `%s` match the reference.", actual.count, output.name)
    return out:close(result)
  end

  result.name, result.actual, result.expected = report.element(output, first), actual:get(first), expected:get(first)
  local steps, writers = dbg:origin(output, first), output:writers()
  out:say("%d of the %d elements of `%s` %s wrong.", result.mismatches, actual.count, output.name,
    result.mismatches == 1 and "is" or "are")
  if #indices > 1 and #indices == result.mismatches then result.patterns = patterns(indices, actual, writers) end
  for _, pattern in ipairs(result.patterns) do out:say("%s", pattern.text) end
  out:say("`%s`%s is %s, and should be %s.", result.name, result.mismatches == 1 and "" or ", the first,",
    report.number(result.actual), report.number(result.expected))

  local start = dbg:launched().time
  local last, step = steps[#steps], culprit(steps, start)
  result.steps, result.unwritten = steps, last.kind == "unwritten"
  if not step then
    local near = neighbour(writers, first)
    out:say(near and "No core wrote it." or "No core wrote any element.")
    step = near and culprit(dbg:origin(output, near), start)
    result.near = step and out:moment(dbg, step, ("Its neighbour `%s` was set"):format(report.element(output, near)))
    return out:close(result)
  end
  if result.unwritten then out:say("It is a copy of `%s`, which nothing had written.", last.name) end
  result.at = out:moment(dbg, step, step.kind == "dma" and "The transfer started" or "The value was stored")
  out:say("How it got there:")
  out:steps(steps, "    ")
  return out:close(result)
end

---@type Hunt
return {
  options = { dbg = "debugger", output = "buffer", expected = "tensor or buffer", rtol = "number?", atol = "number?" },
  run = run,
}
