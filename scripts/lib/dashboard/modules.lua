-- The dashboard's built-in modules. Each function here returns the lines of the module with its name.

local breakpoints = require("kscript.console.breakpoints")
local common = require("kscript.console.common")
local dashboard = require("kscript.dashboard.init")
local inspecting = require("kscript.console.inspecting")
local state = require("kscript.dashboard.state")
local console_view = require("kscript.console.view")

---Chooses `height` of `count` items, centred on item `middle`, and returns the first and the last. A height of 0
---chooses them all.
---@param middle integer
---@param height integer
---@param count integer
---@return integer, integer
local function window(middle, height, count)
  if height == 0 then height = count end
  local first = math.max(math.min(middle - height // 2, count - height + 1), 1)
  return first, math.min(first + height - 1, count)
end

---@param dbg table
---@param view DashboardView
local function source(dbg, view)
  local frame, lines, has_breakpoint = dbg:frame(), {}, {}
  if not (frame and frame.line) then return lines end
  for _, point in ipairs(dbg:breakpoints()) do
    for _, site in ipairs(point.enabled and point:sites() or {}) do
      if site.file == frame.file and site.line then has_breakpoint[site.line] = true end
    end
  end
  local texts = dbg:source_lines(frame.file)
  local first, last = window(frame.line, view.style.height, #texts)
  for number = first, last do
    local look = number == frame.line and "current" or nil
    local gutter = ("%s%s%4d  "):format(look and "->" or "  ", has_breakpoint[number] and "b" or " ", number)
    lines[#lines + 1] = { { text = gutter, look = look or "faint" }, { text = texts[number], look = look } }
  end
  return lines
end

---@param dbg table
---@param view DashboardView
local function assembly(dbg, view)
  local frame, lines = dbg:frame(), {}
  if not frame then return lines end
  local all, here = dbg:disassemble(frame.pc), 1
  for index, instruction in ipairs(all) do
    if instruction.address <= frame.pc then here = index end
  end
  local first, last = window(here, view.style.height, #all)
  for index = first, last do
    local look = index == here and "current" or nil
    local gutter = ("%s 0x%x  "):format(look and "->" or "  ", all[index].address)
    local text = all[index].text:gsub("%s+", " ")
    lines[#lines + 1] = { { text = gutter, look = look or "faint" }, { text = text, look = look } }
  end
  return lines
end

---@param dbg table
---@param view DashboardView
local function stack(dbg, view)
  local frames, selected = dbg:backtrace(), dbg:frame()
  local height = view.style.height
  local lines = {}
  local is_cut = height > 1 and #frames > height
  local first, last = window(selected and selected.index + 1 or 1, is_cut and height - 1 or height, #frames)
  for index = first, last do
    local look = index == selected.index + 1 and "current" or nil
    local text = common.capture(console_view.frame, frames[index])[1]
    lines[#lines + 1] = { text = (look and "-> " or "   ") .. text, look = look }
  end
  if is_cut then lines[#lines + 1] = { text = ("   ... of %d frames"):format(#frames), look = "faint" } end
  return lines
end

---Formats a value as `name = value`, on one line.
---@param value table
---@return string
local function assignment(value) return ("%s = %s"):format(value.name, value:format({ width = math.maxinteger })) end

---@param dbg table
local function variables(dbg)
  local frame, lines = dbg:frame(), {}
  if not frame then return lines end
  for _, value in ipairs(frame:arguments()) do table.insert(lines, assignment(value)) end
  for _, value in ipairs(frame:variables()) do table.insert(lines, assignment(value)) end
  return lines
end

---@param dbg table
---@param view DashboardView
local function expressions(dbg, view)
  local lines = {}
  for index, text in ipairs(view.watches) do
    local ok, line = pcall(function() return assignment(dbg:value(text)) end)
    lines[index] = ok and line or ("%s = <%s>"):format(text, common.cause(line))
  end
  return lines
end

---@param dbg table
local function dma(dbg)
  local function name(address)
    local target = dbg:value(("(char *)0x%x"):format(address)):target()
    return target and target.text or ("0x%x"):format(address)
  end
  local function describe(transfer)
    local size = (transfer.rows > 1 and transfer.rows .. " x " or "") .. transfer.row_bytes
    local position = console_view.position(transfer) or "?"
    return ("core %d tag %d: %s bytes, %s -> %s, at %s"):format(
      transfer.core, transfer.tag, size, name(transfer.from), name(transfer.to), position)
  end
  local focus, transfers = dbg:focus(), dbg:transfers()
  local lines = {}
  for _, transfer in ipairs(transfers) do
    if transfer.core == focus then table.insert(lines, describe(transfer)) end
  end
  for _, transfer in ipairs(transfers) do
    if transfer.core ~= focus then table.insert(lines, describe(transfer)) end
  end
  return lines
end

---@param dbg table
local function findings(dbg)
  local lines = {}
  for index, finding in ipairs(dbg:findings()) do
    local place = finding.line and ("%s:%d"):format(finding.file, finding.line) or finding.func or "?"
    lines[index] = ("%s at %s, core %d: %s"):format(finding.kind, place, finding.core, finding.message)
  end
  return lines
end

---@param dbg table
---@param view DashboardView
local function history(dbg, view)
  local lines = {}
  -- A remote target has no time.
  local has_time, time = pcall(dbg.time, dbg)
  if has_time then lines[1] = ("Time %d of %d"):format(time, dbg:frontier()) end
  local printed = common.notes().printed
  for index = #printed, 1, -1 do
    if #lines == view.style.height and #lines > 0 then break end
    lines[#lines + 1] = printed[index]
  end
  return lines
end

---Returns the rows of the table that a command prints, without the heading.
---@param command function
---@return string[]
local function rows_of(command)
  local rows = common.capture(command)
  table.remove(rows, 1)
  return rows
end

---@return string[]
local function threads()
  local lines = rows_of(inspecting.cores)
  -- The command marks the focused core with a star, but on the dashboard a star means a change.
  for index, line in ipairs(lines) do lines[index] = line:gsub("^%*", ">") end
  return lines
end

-- The modules are added in their default order.
dashboard.module("source", {
  lines = source, help = "The source around the selected frame's line.", style = { height = 9 }, marks = false,
})
dashboard.module("assembly", {
  lines = assembly, help = "The instructions around the selected frame's pc.",
  style = { height = 7 }, marks = false, hidden = true,
})
dashboard.module("stack", {
  lines = stack, help = "The focused core's frames.", style = { height = 5 }, marks = false,
})
dashboard.module("variables", {
  lines = variables, help = "The frame's arguments and locals.", style = { height = 10 },
})
dashboard.module("registers", {
  lines = state.registers, help = "The registers in its `list`.",
  style = { list = "integer" }, marks = false, hidden = true,
})
dashboard.module("vectors", {
  lines = state.vectors, help = "The vector registers in its `list`, or else all that are not zero.",
  style = { height = 12, list = "", dtype = "" }, marks = false, hidden = true,
})
dashboard.module("threads", {
  lines = threads, help = "The cores, with those at one place in one row.", style = { height = 6 },
})
dashboard.module("memory", {
  lines = state.memory, help = "Each `ADDRESS [COUNT] [DTYPE]` that it is told to `watch`.",
  watches = {}, marks = false,
})
dashboard.module("expressions", {
  lines = expressions, help = "Each expression that it is told to `watch`.", watches = {},
})
dashboard.module("breakpoints", {
  lines = function() return rows_of(breakpoints.list) end, help = "The breakpoints and their hits.",
  style = { height = 6 },
})
dashboard.module("dma", {
  lines = dma, help = "The transfers in flight, the focused core's first.", style = { height = 5 },
})
dashboard.module("findings", {
  lines = findings, help = "What the checks have found.", style = { height = 5 },
})
dashboard.module("history", {
  lines = history, help = "The time, and the latest values that `p` has printed.",
  style = { height = 5 }, hidden = true,
})
