-- Prints frames, source, assembly and stops for the commands.

local common = require("kscript.console.common")
local dashboard = require("kscript.dashboard.init")
local say = common.say

local view = {}

---A stop shows this many lines of source on each side of its own.
local CONTEXT = 3
---A frame's line abbreviates an argument with more characters than this. `p` still shows it in full.
local MAX_ARGUMENT = 48

---Formats a place as `file:line` or `file:line:column`. Returns nil if the place has no source.
---@param place { file: string?, line: integer?, column: integer? }
---@return string?
function view.position(place)
  if not (place.file and place.line) then return nil end
  return place.file .. ":" .. place.line .. (place.column and ":" .. place.column or "")
end

---Formats one argument of a frame as `name=value`.
---@param value table
---@return string
local function argument(value)
  local ok, text = pcall(value.format, value, { width = math.maxinteger })
  if not ok then text = "<its printer failed>" end
  if #text > MAX_ARGUMENT and value:absent() then text = "<not available>" end
  if #text > MAX_ARGUMENT then text = value.kind == "pointer" and text:match("^%S+") or "..." end
  return value.name .. "=" .. text
end

---Prints a frame as one line of a backtrace.
---@param frame table
function view.frame(frame)
  if frame.signal_frame then return say("#%d %s", frame.index, frame.func) end
  local arguments = {}
  for index, value in ipairs(frame:arguments()) do arguments[index] = argument(value) end
  local position = view.position(frame)
  local call = position and ("%s(%s)"):format(frame.func or "?", table.concat(arguments, ", ")) or frame.func or "?"
  local note = frame.inlined and " (inlined)" or frame.tail_call and " (tail call)" or ""
  if frame.library and not position then note = " from " .. frame.library .. note end
  say("#%d %s at %s%s", frame.index, call, position or ("0x%x"):format(frame.pc), note)
end

---Prints a range of source lines, with an arrow at the selected frame's. Returns the number of lines in the file.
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

---Prints instructions, with a heading where a function starts and a comment where a source line starts.
---@param instructions table[]
function view.assembly(instructions)
  local frame = common.debugger():frame()
  local last_func, last_position
  for _, instruction in ipairs(instructions) do
    if instruction.func ~= last_func and #instructions > 1 then say("%s:", instruction.func or "?") end
    local here = view.position(instruction)
    local text = ("%s 0x%x %-7s %-36s %s"):format(
      frame and frame.pc == instruction.address and "->" or "  ",
      instruction.address,
      instruction.offset and ("<+%d>"):format(instruction.offset) or "",
      instruction.text:gsub("%s+", " "),
      here and here ~= last_position and "# " .. here:match("[^/]*$") or ""
    )
    say("%s", (text:gsub(" +$", "")))
    last_func = instruction.func
    last_position = here
  end
end

---Prints the source around a frame or, if that cannot be shown, the frame's instruction.
---@param frame table
---@param context integer?
function view.place(frame, context)
  context = context or CONTEXT
  common.notes().listed = nil -- The next `list` starts from this frame.
  if frame.line and dashboard.shows("source") then return end
  if frame.line then
    local ok, why = pcall(view.source, frame.file, frame.line - context, frame.line + context)
    if ok then return end
    say("(%s)", common.cause(why))
  end
  local ok, instructions = pcall(function() return common.debugger():disassemble(frame.pc, 1) end)
  if ok then view.assembly(instructions) end
end

---Names the focused core and its kernel, as in `Kernel add, core 3 (vector)`.
---@return string
function view.core()
  local dbg = common.debugger()
  local cores, launch = dbg:cores(), dbg:launched()
  local core = cores[dbg:focus() + 1]
  local kernel = launch and launch.func and ("Kernel %s, core"):format(launch.func) or "Core"
  if core.pid ~= cores[1].pid then return ("%s %d of process %d"):format(kernel, core.id, core.pid) end
  return ("%s %d%s"):format(kernel, core.id, core.type ~= "default" and (" (%s)"):format(core.type) or "")
end

---Prints the value that a stop's watchpoint watches, from the first frame in which its expression has that address.
---@param stop table
local function watched(stop)
  local dbg = common.debugger()
  for _, point in ipairs(dbg:breakpoints()) do
    if point.id == stop.breakpoint then
      for _, frame in ipairs(dbg:backtrace()) do
        local ok, value = pcall(frame.value, frame, point.what)
        if ok and value.address == point.addresses[1] then return say("%s = %s", point.what, value:format()) end
      end
    end
  end
end

---Prints the value that a function has just returned, and the expressions of `display` that are in scope.
function view.values()
  local dbg = common.debugger()
  local returned = dbg:returned()
  if returned then say("Returned (%s) %s", returned.type, returned:format()) end
  if not dbg:frame() then return end
  for _, text in ipairs(common.notes().displays) do
    local ok, value = pcall(dbg.value, dbg, text)
    if ok then say("%s = %s", text, value:format()) end
  end
end

---Prints why and where the run has stopped.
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

---Returns the selected frame or, if there is none, the first instruction of the kernel or of `main`.
---@return { file: string?, line: integer?, func: string? }
function view.here()
  local dbg = common.debugger()
  local launch = dbg:launched()
  return dbg:frame() or dbg:disassemble(launch and launch.func or "main", 1)[1]
end

return view
