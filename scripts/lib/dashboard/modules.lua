-- The dashboard's own modules, in their first order.

local breakpoints = require("kscript.console.breakpoints")
local common = require("kscript.console.common")
local dashboard = require("kscript.dashboard.init")
local looking = require("kscript.console.looking")
local state = require("kscript.dashboard.state")
local shown = require("kscript.console.view")

---The first and the last of so many of `count` items, around one.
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
  local frames, selected, lines, height = dbg:backtrace(), dbg:frame(), {}, view.style.height
  local is_cut = height > 1 and #frames > height
  local first, last = window(selected and selected.index + 1 or 1, is_cut and height - 1 or height, #frames)
  for index = first, last do
    local look = index == selected.index + 1 and "current" or nil
    local text = common.capture(shown.frame, frames[index])[1]
    lines[#lines + 1] = { text = (look and "-> " or "   ") .. text, look = look }
  end
  if is_cut then lines[#lines + 1] = { text = ("   ... of %d frames"):format(#frames), look = "faint" } end
  return lines
end

---@param value table
---@return string
local function assignment(value) return ("%s = %s"):format(value.name, value:format({ width = math.maxinteger })) end

---@param dbg table
local function variables(dbg)
  local frame, lines = dbg:frame(), {}
  for _, values in ipairs(frame and { frame:arguments(), frame:variables() } or {}) do
    for _, value in ipairs(values) do lines[#lines + 1] = assignment(value) end
  end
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
  local lines, focus, transfers = {}, dbg:focus(), dbg:transfers()
  for _, is_own in ipairs({ true, false }) do
    for _, transfer in ipairs(transfers) do
      if (transfer.core == focus) == is_own then
        local size = (transfer.rows > 1 and transfer.rows .. " x " or "") .. transfer.row_bytes
        lines[#lines + 1] = ("core %d tag %d: %s bytes, %s -> %s, at %s"):format(
          transfer.core, transfer.tag, size, name(transfer.from), name(transfer.to), shown.position(transfer) or "?")
      end
    end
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
  local has_time, time = pcall(dbg.time, dbg)
  local lines, printed = { has_time and ("Time %d of %d"):format(time, dbg:frontier()) or nil }, common.notes().printed
  for index = #printed, 1, -1 do
    if #lines == view.style.height and #lines > 0 then break end
    lines[#lines + 1] = printed[index]
  end
  return lines
end

---A command's table, without its heading.
---@param command function
---@return fun(): string[]
local function table_of(command)
  return function() return { table.unpack(common.capture(command), 2) } end
end

---@return string[]
local function threads()
  local lines = table_of(looking.cores)()
  -- A star would read as a change.
  for index, line in ipairs(lines) do lines[index] = line:gsub("^%*", ">") end
  return lines
end

for _, module in ipairs({
  { "source", source, "The lines around the frame's.", style = { height = 9 }, marks = false },
  { "assembly", assembly, "The instructions around the frame's.",
    style = { height = 7 }, marks = false, hidden = true },
  { "stack", stack, "The focused core's frames.", style = { height = 5 }, marks = false },
  { "variables", variables, "The frame's arguments and locals.", style = { height = 10 } },
  { "registers", state.registers, "The registers in its `list`.",
    style = { list = "integer" }, marks = false, hidden = true },
  { "vectors", state.vectors, "The vector registers in its `list`, or else all that are not zero.",
    style = { height = 12, list = "", dtype = "" }, marks = false, hidden = true },
  { "threads", threads, "The cores, with those at one place in one row.", style = { height = 6 } },
  { "memory", state.memory, "Each `ADDRESS [COUNT] [DTYPE]` that it is told to `watch`.", watches = {}, marks = false },
  { "expressions", expressions, "Each expression that it is told to `watch`.", watches = {} },
  { "breakpoints", table_of(breakpoints.list), "The breakpoints and their hits.", style = { height = 6 } },
  { "dma", dma, "The transfers in flight, the focused core's first.", style = { height = 5 } },
  { "findings", findings, "What the checks have found.", style = { height = 5 } },
  { "history", history, "The time, and the latest values that `p` has printed.",
    style = { height = 5 }, hidden = true },
}) do
  module.lines, module.help = module[2], module[3]
  dashboard.module(module[1], module)
end
