-- Frames, source, assembly and stops, as the commands show them.

local common = require("kscript.console.common")
local dashboard = require("kscript.dashboard.init")
local say = common.say

local view = {}

---Lines of source on each side of a stop.
local CONTEXT = 3
---An argument that is longer than this is left to `p`.
local MAX_ARGUMENT = 48

---@param place { file: string?, line: integer?, column: integer? }
---@return string?
function view.position(place)
  if not (place.file and place.line) then return nil end
  return place.file .. ":" .. place.line .. (place.column and ":" .. place.column or "")
end

---@param value table
---@return string
local function argument(value)
  local ok, text = pcall(value.format, value, { width = math.maxinteger })
  if not ok then text = "<its printer failed>" end
  if #text > MAX_ARGUMENT and value:absent() then text = "<not available>" end
  if #text > MAX_ARGUMENT then text = value.kind == "pointer" and text:match("^%S+") or "..." end
  return value.name .. "=" .. text
end

---@param frame table
function view.frame(frame)
  local arguments = {}
  for index, value in ipairs(frame:arguments()) do arguments[index] = argument(value) end
  local position = view.position(frame)
  local call = position and ("%s(%s)"):format(frame.func or "?", table.concat(arguments, ", ")) or frame.func or "?"
  local note = frame.inlined and " (inlined)" or frame.tail_call and " (tail call)" or ""
  say("#%d %s at %s%s", frame.index, call, position or ("0x%x"):format(frame.pc), note)
end

---Marks the line of the frame that commands look at. Gives how many lines the file has.
---@param file string
---@param first integer
---@param last integer
---@return integer
function view.source(file, first, last)
  local dbg = common.debugger()
  local lines, frame = dbg:source_lines(file), dbg:frame()
  local is_here = frame and frame.file and (("/" .. frame.file):sub(-#file - 1) == "/" .. file)
  for number = math.max(first, 1), math.min(last, #lines) do
    local text = ("%s %4d  %s"):format(is_here and frame.line == number and "->" or "  ", number, lines[number])
    say("%s", (text:gsub("\t", "    "):gsub("%s+$", "")))
  end
  return #lines
end

---@param instructions table[]
function view.assembly(instructions)
  local frame, func, line = common.debugger():frame(), nil, nil
  for _, instruction in ipairs(instructions) do
    if instruction.func ~= func and #instructions > 1 then say("%s:", instruction.func or "?") end
    local here = view.position(instruction)
    local text = ("%s 0x%x %-7s %-36s %s"):format(
      frame and frame.pc == instruction.address and "->" or "  ",
      instruction.address,
      instruction.offset and ("<+%d>"):format(instruction.offset) or "",
      instruction.text:gsub("%s+", " "),
      here and here ~= line and "# " .. here:match("[^/]*$") or ""
    )
    say("%s", (text:gsub(" +$", "")))
    func, line = instruction.func, here
  end
end

---The source around a frame or, if that cannot be shown, its instruction.
---@param frame table
---@param context integer?
function view.place(frame, context)
  context, common.notes().listed = context or CONTEXT, nil
  if frame.line and dashboard.shows("source") then return end
  if frame.line then
    local ok, why = pcall(view.source, frame.file, frame.line - context, frame.line + context)
    if ok then return end
    say("(%s)", common.cause(why))
  end
  local ok, instructions = pcall(function() return common.debugger():disassemble(frame.pc, 1) end)
  if ok then view.assembly(instructions) end
end

---The focused core, with what it runs.
---@return string
function view.core()
  local dbg = common.debugger()
  local core, launch = dbg:cores()[dbg:focus() + 1], dbg:launched()
  local kernel = launch and launch.func and ("Kernel %s, core"):format(launch.func) or "Core"
  return ("%s %d%s"):format(kernel, core.id, core.type ~= "default" and (" (%s)"):format(core.type) or "")
end

---The value that a watchpoint watches, from whichever frame has it.
---@param stop table
local function watched(stop)
  local dbg = common.debugger()
  for _, point in ipairs(dbg:breakpoints()) do
    for _, frame in ipairs(point.id == stop.breakpoint and dbg:backtrace() or {}) do
      local ok, value = pcall(frame.value, frame, point.what)
      if ok and value.address == point.addresses[1] then return say("%s = %s", point.what, value:format()) end
    end
  end
end

---What a function has just returned, and the expressions of `display`.
function view.values()
  local dbg = common.debugger()
  local returned = dbg:returned()
  if returned then say("Returned (%s) %s", returned.type, returned:format()) end
  for _, text in ipairs(dbg:frame() and common.notes().displays or {}) do
    local ok, value = pcall(dbg.value, dbg, text)
    if ok then say("%s = %s", text, value:format()) end
  end
end

---@param stop table
function view.stop(stop)
  local frame = common.debugger():frame()
  if stop.reason == "done" or not frame then
    say("%s", stop.message)
  else
    say("%s stopped: %s", view.core(), stop.detail)
    if stop.access then watched(stop) end
    view.frame(frame)
    view.place(frame)
  end
  local other = stop.finding and stop.finding.other
  if other and other.line then say("See %s: %s:%d, on core %d", other.message, other.file, other.line, other.core) end
  view.values()
end

---Where the frame is or, before the run, where that starts.
---@return { file: string?, line: integer?, func: string? }
function view.here()
  local dbg = common.debugger()
  local launch = dbg:launched()
  return dbg:frame() or dbg:disassemble(launch and launch.func or "main", 1)[1]
end

return view
