-- The commands that show cores, frames, variables, registers and code.

local breakpoints = require("kscript.console.breakpoints")
local common = require("kscript.console.common")
local view = require("kscript.console.view")
local say = common.say

---By default, `bt` shows FRAMES frames and `list` shows LINES lines.
local FRAMES, LINES = 50, 10
---The debugger reads at most this many frames of a backtrace.
local MAX_FRAMES = 10000

---@param index integer
local function select_frame(index)
  local frame = common.debugger():frame(index)
  view.frame(frame)
  view.place(frame, 0)
end

---The subjects of the `info` command. Each function is called with the text that follows its name.
local info = { breakpoints = breakpoints.list }

---Prints the cores, with one row for all the cores that have the same process, type, state and place.
function info.cores()
  local dbg = common.debugger()
  local groups, by_key = {}, {}
  local has_children = #dbg:processes() > 1
  for _, core in ipairs(dbg:cores()) do
    local position = view.position(core)
    local row = {
      core.type,
      core.waits_for and "waits for " .. core.waits_for or core.state,
      (core.func or "") .. (position and " at " .. position or ""),
    }
    if has_children then table.insert(row, 1, tostring(core.pid)) end
    local key = table.concat(row, "\0")
    if not by_key[key] then
      by_key[key] = { row = row, ids = {} }
      groups[#groups + 1] = by_key[key]
    end
    table.insert(by_key[key].ids, core.id)
    if core.id == dbg:focus() then by_key[key].mark = "*" end
  end
  local rows = { { "", "Cores", "Type", "State", "Place" } }
  if has_children then table.insert(rows[1], 3, "Process") end
  for _, group in ipairs(groups) do
    rows[#rows + 1] = { group.mark or "", common.ranges(group.ids), table.unpack(group.row) }
  end
  common.table(rows)
end

---Prints a Linux program's processes, and marks the one that has the focused core.
function info.processes()
  local dbg = common.debugger()
  local rows = { { "", "Pid", "Parent", "Cores", "State", "Executable" } }
  for _, process in ipairs(dbg:processes()) do
    local mark = ""
    for _, core in ipairs(process.cores) do
      if core == dbg:focus() then mark = "*" end
    end
    local state = process.exit_code and "exited with " .. process.exit_code
      or process.signal and "killed by " .. process.signal
      or process.state
    local parent = process.parent and tostring(process.parent) or ""
    rows[#rows + 1] = { mark, tostring(process.pid), parent, common.ranges(process.cores), state, process.path }
  end
  if #rows == 1 then say("There are no processes.") else common.table(rows) end
end

---Prints the shared libraries of the focused core's process.
function info.sharedlibrary()
  local rows = { { "From", "To", "Debug info", "Library" } }
  for _, library in ipairs(common.debugger():shared_libraries()) do
    rows[#rows + 1] = {
      ("0x%x"):format(library.address),
      ("0x%x"):format(library.address + library.size),
      library.debug_info and "yes" or "no",
      library.path .. (library.loaded and "" or " (closed)"),
    }
  end
  if #rows == 1 then say("No shared libraries are loaded.") else common.table(rows) end
end

---Prints each value with its name, or the message `none` if there are no values.
---@param values table[]
---@param none string
local function list_values(values, none)
  for _, value in ipairs(values) do say("%s = %s", value.name, value:format()) end
  if #values == 0 then say(none) end
end

function info.args() list_values(common.frame():arguments(), "There are no arguments.") end

function info.locals()
  local frame = common.frame()
  local values = frame:arguments()
  for _, variable in ipairs(frame:variables()) do table.insert(values, variable) end
  list_values(values, "There are no locals.")
end

---Returns numbered register names, such as "a0 a1 a2 ".
---@param prefix string
---@param count integer
---@return string
local function numbered(prefix, count)
  local names = {}
  for number = 0, count - 1 do names[#names + 1] = prefix .. number end
  return table.concat(names, " ") .. " "
end

local REGISTER_SETS = {
  integer = "pc ra sp gp tp " .. numbered("a", 8) .. numbered("s", 12) .. numbered("t", 7) .. "vl vtype",
  float = numbered("fa", 8) .. numbered("fs", 12) .. numbered("ft", 12) .. "fcsr",
  vector = "vl vtype vstart vcsr " .. numbered("v", 32),
}
REGISTER_SETS.all = table.concat({ REGISTER_SETS.integer, REGISTER_SETS.float, numbered("v", 32) }, " ")

---Decodes `vtype` into the form that `vsetvli` takes, such as `e32, m1, ta, ma`.
---@param vtype integer
---@return string
local function describe_vtype(vtype)
  if vtype < 0 or vtype > 0xff then return "not set" end
  local groupings = { [0] = "m1", "m2", "m4", "m8", "reserved", "mf8", "mf4", "mf2" }
  local element_bits = 8 << (vtype >> 3 & 7)
  local tail_policy = vtype & 0x40 ~= 0 and "ta" or "tu"
  local mask_policy = vtype & 0x80 ~= 0 and "ma" or "mu"
  return ("e%d, %s, %s, %s"):format(element_bits, groupings[vtype & 7], tail_policy, mask_policy)
end

---Expands a text such as `$a0, float` into a list of register names.
---@param text string Names of registers, and of sets of them.
---@return string[]
local function register_names(text)
  local names = {}
  for name in text:gsub("%$", ""):gsub("%w+", REGISTER_SETS):gmatch("[^,%s]+") do names[#names + 1] = name end
  return names
end

---@param text string
function info.registers(text)
  local rows = {}
  for _, name in ipairs(register_names(text == "" and "integer" or text)) do
    local value = common.debugger():value("$" .. name)
    local bits, meaning = value:format({ base = 16 }), value:format({ width = math.maxinteger })
    if value.kind == "vector" or value.kind == "mask" then
      bits = value.type
    elseif value:absent() then
      bits, meaning = "<not saved>", ""
    elseif value.kind == "pointer" then
      bits, meaning = ("0x%x"):format(value:get()), (value:target() or {}).text or ""
    elseif name == "vtype" then
      meaning = describe_vtype(value:get())
    end
    rows[#rows + 1] = { name, bits, meaning }
  end
  common.table(rows)
end

local SUBJECTS = { "args", "breakpoints", "cores", "locals", "processes", "registers", "sharedlibrary" }
---GDB has other names for some of the subjects.
local GDB_SUBJECTS = { inferiors = "processes", threads = "cores", watchpoints = "breakpoints" }

ks.command({ "info", "i" }, {
  usage = "SUBJECT",
  help = "Show `cores`, `locals`, `args`, `registers`, `breakpoints`, `processes` or `sharedlibrary`. Cores at the "
    .. "same place share a row. After `registers` may come names, `float`, `vector` or `all`.",
  run = function(text)
    local word, rest = text:match("^(%S*)%s*(.*)$")
    word = GDB_SUBJECTS[word] or word
    for _, subject in ipairs(SUBJECTS) do
      if word ~= "" and subject:sub(1, #word) == word then return info[subject](rest) end
    end
    common.fail("after `info` comes one of %s", table.concat(SUBJECTS, ", "))
  end,
  complete = function(text) return text:find("%s") and {} or SUBJECTS end,
})

ks.command("findings", {
  help = "Show what the checks have found so far.",
  run = function()
    local findings = common.debugger():findings()
    for _, finding in ipairs(findings) do common.say("%s", finding.text) end
    if #findings == 0 then common.say("There are no findings.") end
  end,
})

ks.command({ "core", "thread" }, {
  usage = "[N]",
  help = "Look at another core, or show the focused one.",
  run = function(text)
    local dbg = common.debugger()
    if text ~= "" then dbg:focus(common.count(text)) end
    local core, frame = dbg:cores()[dbg:focus() + 1], dbg:frame()
    say("%s %s", view.core(), core.waits_for and "waits for " .. core.waits_for or "is " .. core.state)
    if not frame then return end
    view.frame(frame)
    view.place(frame)
  end,
})

ks.command({ "bt", "backtrace", "where" }, {
  usage = "[COUNT]",
  help = "Show the focused core's frames. `bt -2` shows the outermost two, and `bt full` their variables too.",
  run = function(text)
    common.frame() -- This fails, with the reason, if the core has no frames.
    local rest, full_count = text:gsub("%s*%-?full%s*", "")
    local sign, digits = rest:match("^(%-?)(.*)$")
    local frames, count = common.debugger():backtrace(), common.count(digits, FRAMES)
    local first = sign == "" and 1 or math.max(#frames - count + 1, 1)
    for index = first, math.min(first + count - 1, #frames) do
      view.frame(frames[index])
      if full_count > 0 then
        for _, value in ipairs(frames[index]:variables()) do
          say("    %s = %s", value.name, (value:format():gsub("\n", "\n    ")))
        end
      end
    end
    if #frames >= first + count then say("... %d more, which `bt %d` shows", #frames - count, #frames) end
    if #frames >= MAX_FRAMES then say("Only the innermost %d calls are read.", MAX_FRAMES) end
  end,
})

ks.command("up", {
  usage = "[COUNT]",
  help = "Look at the frame's caller.",
  repeats = true,
  run = function(text)
    local index, last = common.frame().index, #common.debugger():backtrace() - 1
    if index == last then common.fail("this is the outermost frame") end
    select_frame(math.min(index + common.count(text, 1), last))
  end,
})

ks.command("down", {
  usage = "[COUNT]",
  help = "Look at the frame that this one called.",
  repeats = true,
  run = function(text)
    local index = common.frame().index
    if index == 0 then common.fail("this is the innermost frame") end
    select_frame(math.max(index - common.count(text, 1), 0))
  end,
})

ks.command({ "frame", "f" }, {
  usage = "[N]",
  help = "Look at a frame by its number, or show the present one.",
  run = function(text) select_frame(common.count(text, common.frame().index)) end,
})

---Finds the file and line that the argument of `list` names. The argument is a breakpoint's place, or a file's name.
---@param text string
---@return string file, integer line
local function source_place(text)
  local dbg = common.debugger()
  local place = text == "" and view.here()
  if not place then
    text = tostring(breakpoints.place(text))
    local file, line = text:match("^(.+):(%d+)$")
    if file then return file, common.count(line) end
    if text:find("%.%w+$") and pcall(dbg.source_lines, dbg, text) then return text, 1 end
    place = dbg:disassemble(text, 1)[1]
  end
  if not place.line then common.fail("%s has no source: try `disassemble`", place.func or "this code") end
  return place.file, place.line
end

ks.command({ "list", "l" }, {
  usage = "[PLACE]",
  help = "Show source around a place, or continue the last listing. `list FIRST,LAST` shows a range.",
  repeats = true,
  run = function(text)
    local from, last = text:match("^(.-)%s*,%s*(%d+)$")
    local notes = common.notes()
    local file, first
    if text == "" and notes.listed then
      file, first = notes.listed.file, notes.listed.line
    else
      file, first = source_place(from or text)
      if not last then first = math.max(first - LINES // 2, 1) end
    end
    last = last and common.count(last) or first + LINES - 1
    local count = view.source(file, first, last)
    if first > count then common.fail("`%s` ends at line %d", file, count) end
    notes.listed = { file = file, line = last + 1 }
  end,
  complete = common.complete_place,
})

ks.command({ "disassemble", "disas" }, {
  usage = "[PLACE]",
  help = "Show a function as assembly.",
  run = function(text)
    local place
    if text ~= "" then
      -- A register, as in `$pc`, stands for the address that it holds.
      place = breakpoints.place((text:gsub("^%$", "*$")))
    end
    view.assembly(common.debugger():disassemble(place))
  end,
  complete = common.complete_place,
})

return { cores = info.cores, register_names = register_names, describe_vtype = describe_vtype }
