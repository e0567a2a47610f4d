-- Helpers for the hunts and for the console's `why`. They finish a run, and put moments and origins into words.

local report = {}

---@class Moment Where one core was at one time, with its variables.
---@field time integer
---@field core integer
---@field func string?
---@field file string?
---@field line integer?
---@field source string? The text of that line.
---@field locals table<string, number|boolean> The numbers in scope there and in the callers. Inner names hide outer.
---@field missing string[] The names of the numbers that were optimised out.

---@class Report The text of a hunt's result, which is built line by line.
---@field lines string[]
local Report = {}
Report.__index = Report

---A report lists at most this many variables of a moment, and this many steps of an origin.
local MAX_LOCALS, MAX_STEPS = 16, 24
---A moment keeps the variables of these kinds.
local NUMBERS = { number = true, boolean = true, enum = true }

---@return Report
function report.new() return setmetatable({ lines = {} }, Report) end

---Adds a formatted line.
---@param format string
---@param ... any
function Report:say(format, ...) self.lines[#self.lines + 1] = format:format(...):gsub(" +$", "") end

---Puts the report into `result.text`.
---@param result table
---@return table result
function Report:close(result)
  result.text = table.concat(self.lines, "\n")
  return result
end

---Formats a number with the fewest digits that read back as the same value. A number that an f32 holds exactly is
---treated as an f32.
---@param value number
---@return string
function report.number(value)
  if math.type(value) == "integer" then return tostring(value) end
  if value ~= value then return "NaN" end
  local format = string.unpack("f", string.pack("f", value)) == value and "f" or "d"
  for digits = 6, 16 do
    local text = ("%." .. digits .. "g"):format(value)
    if tonumber(text) and string.pack(format, tonumber(text)) == string.pack(format, value) then return text end
  end
  return ("%.17g"):format(value)
end

---Names a buffer's element by its coordinates, as in `z[2][5]`.
---@param buffer table
---@param index integer
---@return string
function report.element(buffer, index)
  local shape, text = buffer.shape, ""
  for dimension = #shape, 1, -1 do
    text = ("[%d]%s"):format(index % shape[dimension], text)
    index = index // shape[dimension]
  end
  return buffer.name .. text
end

---Returns a line's text without the space around it, and the column at which that starts. Returns nil with no source.
---@param dbg table
---@param file string?
---@param line integer?
---@return string? text, integer? column
function report.source(dbg, file, line)
  local has_source, whole = pcall(dbg.source, dbg, file, line)
  if not has_source then return nil end
  local column, text = whole:match("^%s*()(.-)%s*$")
  return text, column
end

---Runs a launch to its end, past any breakpoints. A fault or a deadlock still stops it.
---@param dbg table
---@return table stop
function report.finish(dbg) return dbg:seek(math.maxinteger) end

---Returns the lines that a run has printed. They are sorted, since cores may print in any order.
---@param dbg table
---@return string
function report.printed(dbg)
  local lines = {}
  for line in dbg:stdout():gmatch("[^\n]+") do lines[#lines + 1] = line end
  table.sort(lines)
  return table.concat(lines, "\n")
end

---@param place { file: string?, line: integer?, func: string? }
---@return string
local function position(place)
  return place.file and place.line and place.file .. ":" .. place.line or place.func or ""
end

---Selects the frame that a place is in, and returns its variables and arguments, followed by those of its callers.
---@param dbg table
---@param place { func: string?, line: integer? }
---@return table[] values
local function values_in_scope(dbg, place)
  local values = {}
  local is_reached = false
  for _, frame in ipairs(dbg:backtrace()) do
    if not is_reached and frame.func == place.func and frame.line == place.line then
      is_reached = dbg:frame(frame.index) ~= nil
    end
    if is_reached then
      for _, value in ipairs(frame:variables()) do table.insert(values, value) end
      for _, value in ipairs(frame:arguments()) do table.insert(values, value) end
    end
  end
  return values
end

---Moves the debugger to a step or a stop, and reports its place, its source line and its variables. `lead` starts the
---sentence, as in "The value was stored".
---@param dbg table
---@param place { time: integer, core: integer, func: string?, file: string?, line: integer? }
---@param lead string
---@return Moment
function Report:moment(dbg, place, lead)
  dbg:seek(place.time)
  dbg:focus(place.core)
  local moment = { time = place.time, core = place.core, func = place.func, file = place.file, line = place.line }
  moment.locals, moment.missing = {}, {}
  local shown, seen = {}, {}
  for _, value in ipairs(values_in_scope(dbg, place)) do
    if NUMBERS[value.kind] and not seen[value.name] then
      if value:absent() then
        table.insert(moment.missing, value.name)
      else
        moment.locals[value.name] = value:get()
        if #shown < MAX_LOCALS then shown[#shown + 1] = value.name .. " = " .. value:format() end
      end
    end
    seen[value.name] = true
  end
  local within = place.func and place.line and (", in %s"):format(place.func) or ""
  self:say("%s at %s%s, on core %d, at time %d:", lead, position(place), within, place.core, place.time)
  local text = report.source(dbg, place.file, place.line)
  moment.source = text and text:gsub("\t", " ")
  if moment.source then self:say("    %s", moment.source) end
  if #shown > 0 then self:say("    with %s", table.concat(shown, ", ")) end
  if #moment.missing > 0 then self:say("    (optimised out: %s)", table.concat(moment.missing, ", ")) end
  return moment
end

---Returns whether a step is a register spill or reload: it uses a stack slot that belongs to no variable.
---@param step table
---@return boolean
local function is_spill(step)
  return step.space == "stack" and not step.variable and (step.kind == "load" or step.kind == "store")
end

---Adds a line for each step of an origin, apart from spills. A long origin is cut short, but keeps its last step.
---@param steps table[]
---@param indent string
function Report:steps(steps, indent)
  local rows, width = {}, 0
  for _, step in ipairs(steps) do
    if not is_spill(step) then
      table.insert(rows, step)
      width = math.max(width, #position(step))
    end
  end
  for index, step in ipairs(rows) do
    if index < MAX_STEPS or index == #rows then
      local what = step.kind == "compute" and (step.instruction or ""):gsub("%s+", " ") or step.name
      local where = step.instruction and ("core %-2d time %-8d"):format(step.core, step.time) or (" "):rep(21)
      self:say("%s%-9s %s %s  %s", indent, step.kind, where, position(step) .. (" "):rep(width - #position(step)), what)
    elseif index == MAX_STEPS then
      self:say("%s(%d more steps)", indent, #rows - MAX_STEPS)
    end
  end
end

---Adds a line for each cause, with its source.
---@param causes Cause[]
---@param shortfall string? What the search had to leave out.
---@return Cause[] causes
function Report:causes(causes, shortfall)
  for _, cause in ipairs(causes) do
    self:say("cause: %s: %s%s", position(cause), cause.message, cause.proven and " (proven by replay)" or "")
    if cause.source then self:say("    %s", cause.source) end
  end
  if #causes == 0 then self:say("No cause was found.") end
  if shortfall then self:say("%s", shortfall) end
  return causes
end

---Returns the nearest element before `index` that a core has written or, if there is none, the nearest after it.
---@param writers table
---@param index integer
---@return integer?
function report.neighbour(writers, index)
  for other = index, 0, -1 do
    if writers:get(other) >= 0 then return other end
  end
  for other = index, writers.count - 1 do
    if writers:get(other) >= 0 then return other end
  end
end

---Moves the debugger to just after a step, where `why` explains the value that the step wrote.
---@param dbg table
---@param step table
function report.go_past(dbg, step)
  dbg:seek(step.landed or step.time + 1)
  dbg:focus(step.core)
  for _, frame in ipairs(dbg:backtrace()) do
    if frame.func == step.func then return dbg:frame(frame.index) end
  end
end

---Reports the first write in which two finished runs differ, and leaves each debugger just after its own write.
---@param bad table
---@param good table
---@param variables boolean?
---@return { name: string?, actual: number?, expected: number?, at: Moment?, good_at: Moment?, steps: table[]? }
function Report:difference(bad, good, variables)
  local difference = bad:first_difference(good, { variables = variables })
  if not difference then return {} end
  local ours, theirs = difference.ours[1], difference.theirs[1]
  local found = { name = (ours or theirs).name, steps = difference.ours }
  found.actual = ours and ours.value
  found.expected = theirs and theirs.value
  if ours then
    local other = theirs and "gives it " .. report.number(theirs.value) or "has no more writes to it"
    self:say("The first write that differs gives `%s` the value %s, where the good run %s.",
      ours.name, report.number(ours.value), other)
    found.at = self:moment(bad, ours, "It is")
    self:say("How that value got there:")
    self:steps(difference.ours, "    ")
  else
    self:say("The first write that is missing should give `%s` the value %s.", theirs.name, report.number(theirs.value))
  end
  found.good_at = theirs and self:moment(good, theirs, "The good run's write is")
  if ours then report.go_past(bad, ours) end
  if theirs then report.go_past(good, theirs) end
  return found
end

return report
