-- What all the commands use: output, the debugger, and their arguments.

local common = {}

---@type table<table, table>
local notes = setmetatable({}, { __mode = "k" })

---@param character string
---@return string
local function escaped(character)
  return ("\\u{%x}"):format(character:byte(-1))
end

---With its control characters spelled out, so that it cannot drive the terminal.
---@param text string
---@return string
function common.printable(text) return (text:gsub("[%z\1-\8\11-\31\127]", escaped):gsub("\194[\128-\159]", escaped)) end

---@type string[]?
local captured

---Prints a line.
---@param format string
---@param ... any
function common.say(format, ...)
  local text = common.printable(format:format(...))
  if captured then captured[#captured + 1] = text else print(text) end
end

---Gives the lines that a function says.
---@param work function
---@param ... any
---@return string[]
function common.capture(work, ...)
  local outer, lines = captured, {}
  captured = lines
  local ok, why = pcall(work, ...)
  captured = outer
  if not ok then error(why, 0) end
  return lines
end

---An error's first line, without its place in the console's own code.
---@param why any
---@return string
function common.cause(why) return (tostring(why):match("[^\n]*"):gsub("^console:%d+: ", "")) end

---@param format string
---@param ... any
function common.fail(format, ...) error(format:format(...), 0) end

---@return table dbg
function common.debugger()
  local dbg = rawget(_G, "dbg")
  if getmetatable(dbg) ~= "debugger" then
    common.fail('`dbg` is no debugger: load a program first, as in `ks.load("kernel.elf")`')
  end
  return dbg
end

---The frame that commands look at.
---@return table frame
function common.frame()
  local dbg = common.debugger()
  local frame = dbg:frame()
  if frame then return frame end
  if not dbg:launched() then common.fail("the program has not started: run it with `r`") end
  local core = dbg:cores()[dbg:focus() + 1]
  common.fail("core %d is %s, so it has no frames", core.id, core.state)
end

---What the console remembers about `dbg`, such as where `list` goes on.
---@return table
function common.notes()
  local dbg = common.debugger()
  notes[dbg] = notes[dbg] or { displays = {}, printed = {} }
  return notes[dbg]
end

---@param text string
---@param usage string
---@return string
function common.required(text, usage)
  if text == "" then common.fail("write `%s`", usage) end
  return text
end

---@param text string
---@param default integer?
---@return integer
function common.count(text, default)
  if text == "" and default then return default end
  return math.tointeger(tonumber(text:match("^%d+$"))) or common.fail("expected a number, but got `%s`", text)
end

---Reads numbers and ranges, such as `0-3, 7`.
---@param text string
---@return integer[]
function common.numbers(text)
  local numbers = {}
  for word in text:gmatch("[^,%s]+") do
    local first, last = word:match("^(%d+)%-(%d+)$")
    first, last = common.count(first or word), common.count(last or word)
    if last < first or last - first > 65535 then common.fail("`%s` is no range", word) end
    for number = first, last do numbers[#numbers + 1] = number end
  end
  return numbers
end

---Writes rising numbers in that form.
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

---@param text string
---@return string[]
function common.complete_place(text)
  if text:find("%sif%s") or text:find("^%*") then return common.complete_expression(text) end
  return common.debugger():complete(text, "place")
end

return common
