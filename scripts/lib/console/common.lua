-- Helpers that all the commands share: printing, finding the debugger, and parsing arguments.

local common = {}

---The console's state for each debugger. The keys are weak, so that it keeps no debugger alive.
---@type table<table, table>
local notes = setmetatable({}, { __mode = "k" })

---@param character string
---@return string
local function escaped(character)
  return ("\\u{%x}"):format(character:byte(-1))
end

---Escapes the control characters in a text, so that the text cannot control the terminal.
---@param text string
---@return string
function common.printable(text)
  text = text:gsub("[%z\1-\8\11-\31\127]", escaped)
  text = text:gsub("\194[\128-\159]", escaped) -- These are the C1 controls, in UTF-8.
  return text
end

---While `capture` is running, `say` adds its lines to this list instead of printing them.
---@type string[]?
local captured

---Prints a line.
---@param format string
---@param ... any
function common.say(format, ...)
  local text = common.printable(format:format(...))
  if captured then captured[#captured + 1] = text else print(text) end
end

---Calls a function, and returns the lines that it would have printed with `say`.
---@param work function
---@param ... any
---@return string[]
function common.capture(work, ...)
  local outer = captured
  local lines = {}
  captured = lines
  local ok, why = pcall(work, ...)
  captured = outer
  if not ok then error(why, 0) end
  return lines
end

---Returns an error's first line, without the position that Lua puts before it.
---@param why any
---@return string
function common.cause(why) return (tostring(why):match("[^\n]*"):gsub("^console:%d+: ", "")) end

---Raises an error with a formatted message, and with no script position before it.
---@param format string
---@param ... any
function common.fail(format, ...) error(format:format(...), 0) end

---Returns the global `dbg`, or fails if no program has been loaded.
---@return table dbg
function common.debugger()
  local dbg = rawget(_G, "dbg")
  if getmetatable(dbg) ~= "debugger" then
    common.fail('`dbg` is not a debugger: load a program first, as in `ks.load("kernel.elf")`')
  end
  return dbg
end

---Returns the selected frame, or fails with the reason why there is none.
---@return table frame
function common.frame()
  local dbg = common.debugger()
  local frame = dbg:frame()
  if frame then return frame end
  if not dbg:launched() then common.fail("the program has not started: run it with `r`") end
  local core = dbg:cores()[dbg:focus() + 1]
  common.fail("core %d is %s, so it has no frames", core.id, core.state)
end

---Returns the console's state for `dbg`: `displays` for `display`, `printed` for the dashboard, `listed` for `list`,
---and `operands` for `why`.
---@return table
function common.notes()
  local dbg = common.debugger()
  notes[dbg] = notes[dbg] or { displays = {}, printed = {} }
  return notes[dbg]
end

---Returns a command's argument, or fails with the command's usage if the argument is empty.
---@param text string
---@param usage string
---@return string
function common.required(text, usage)
  if text == "" then common.fail("write `%s`", usage) end
  return text
end

---Parses a whole number. An empty text gives the default, if there is one.
---@param text string
---@param default integer?
---@return integer
function common.count(text, default)
  if text == "" and default then return default end
  return math.tointeger(tonumber(text:match("^%d+$"))) or common.fail("expected a number, but got `%s`", text)
end

---Parses a list of numbers and ranges, such as `0-3, 7`.
---@param text string
---@return integer[]
function common.numbers(text)
  local numbers = {}
  for word in text:gmatch("[^,%s]+") do
    local first, last = word:match("^(%d+)%-(%d+)$")
    first, last = common.count(first or word), common.count(last or word)
    if last < first or last - first > 65535 then common.fail("`%s` is not a range", word) end
    for number = first, last do numbers[#numbers + 1] = number end
  end
  return numbers
end

---Formats sorted numbers as ranges, such as `0-3,7`.
---@param numbers integer[]
---@return string
function common.ranges(numbers)
  local ranges, first = {}, numbers[1]
  for index, number in ipairs(numbers) do
    if numbers[index + 1] ~= number + 1 then
      ranges[#ranges + 1] = number == first and tostring(number) or first .. "-" .. number
      first = numbers[index + 1]
    end
  end
  return table.concat(ranges, ",")
end

---Prints rows with their columns lined up.
---@param rows string[][]
function common.table(rows)
  local widths = {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do widths[column] = math.max(widths[column] or 0, utf8.len(cell) or #cell) end
  end
  for _, row in ipairs(rows) do
    local cells = {}
    for column, cell in ipairs(row) do cells[column] = cell .. (" "):rep(widths[column] - (utf8.len(cell) or #cell)) end
    common.say("%s", (table.concat(cells, "  "):gsub(" +$", "")))
  end
end

---@param text string
---@return string[]
function common.complete_expression(text) return common.debugger():complete(text) end

---Completes a breakpoint's place, or the expression that follows `if` or `*`.
---@param text string
---@return string[]
function common.complete_place(text)
  if text:find("%sif%s") or text:find("^%*") then return common.complete_expression(text) end
  return common.debugger():complete(text, "place")
end

return common
